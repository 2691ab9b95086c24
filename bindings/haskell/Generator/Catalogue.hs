{-# LANGUAGE FlexibleContexts #-}

-- | Reads the output of @tenon ops --json@.
module Generator.Catalogue (Schema (..), Argument (..), Default (..), parseCatalogue) where

import Data.Text (Text)
import Text.Parsec hiding (optional)
import Text.Parsec.Text (Parser)

data Schema = Schema {fullName, text :: String, arguments, results :: [Argument]}

data Argument = Argument {name, kind :: String, optional :: Bool, byDefault :: Default}

data Default = Required | DefaultsToNone | DefaultsToValue deriving (Eq)

-- An atom is a number, a truth value or null, as it is spelt.
data Json = Object [(String, Json)] | Array [Json] | String String | Atom String deriving (Eq)

json :: Parser Json
json = (object <|> array <|> String <$> quoted <|> atom) <* spaces
  where
    object = Object <$> items '{' '}' ((,) <$> quoted <* symbol ':' <*> json)
    array = Array <$> items '[' ']' json
    atom = Atom <$> many1 (alphaNum <|> oneOf "+-.")
    items open close item = between (symbol open) (char close) (item `sepBy` symbol ',')
    -- Schemas need no escapes but those of quotes and backslashes.
    quoted = between (char '"') (char '"') (many (noneOf "\"\\" <|> char '\\' *> anyChar))
    symbol c = char c <* spaces

parseCatalogue :: Text -> Either String [Schema]
parseCatalogue source =
  either (Left . show) (listOf schema) (parse (json <* eof) "tenon ops --json" source)
  where
    schema it =
      Schema
        <$> stringAt "name" it
        <*> stringAt "schema" it
        <*> (member "arguments" it >>= listOf argument)
        <*> (member "results" it >>= listOf argument)
    argument it =
      Argument
        <$> stringAt "name" it
        <*> stringAt "type" it
        <*> ((== Atom "true") <$> member "optional" it)
        <*> pure (either (const Required) defaultOf (member "default" it))
    defaultOf value = if value == Atom "null" then DefaultsToNone else DefaultsToValue

member :: String -> Json -> Either String Json
member key (Object members) | Just value <- lookup key members = Right value
member key _ = Left ("tenon ops --json gave an item without " ++ show key)

stringAt :: String -> Json -> Either String String
stringAt key it = member key it >>= unwrap
  where
    unwrap (String found) = Right found
    unwrap _ = Left ("tenon ops --json gave a " ++ show key ++ " that is no string")

listOf :: (Json -> Either String a) -> Json -> Either String [a]
listOf item (Array items) = traverse item items
listOf _ _ = Left "tenon ops --json gave something else where a list belongs"
