-- | Haskell's names for schemas and their arguments.
module Generator.Names (functionNames, labelName) where

import Data.Char (toLower, toUpper)
import Data.List (dropWhileEnd, find)
import qualified Data.Map as Map

-- | One for each schema's name, such as @aten::add_.Scalar@, in the same order.
functionNames :: [String] -> Either String [String]
functionNames fullNames = case Map.keys (Map.filter (> 1) uses) of
  [] -> Right names
  clashes -> Left ("these names would each stand for several schemas: " ++ unwords clashes)
  where
    parts = [drop 1 <$> break (== '.') (drop (length "aten::") full) | full <- fullNames]
    overloads = Map.fromListWith (++) [(base, [overload]) | (base, overload) <- parts]
    isPlain base overload = find (`elem` overloads Map.! base) plainOverloads == Just overload
    names = [nameOf base (if isPlain base overload then "" else overload) | (base, overload) <- parts]
    uses = Map.fromListWith (+) [(name, 1 :: Int) | name <- names]

-- The first of these that an operator has goes by the operator's name alone.
plainOverloads :: [String]
plainOverloads = ["", "Tensor", "int", "Tensor_Tensor", "input", "using_ints", "memory_format"]

-- Underscores at either end have a meaning, and stay.
nameOf :: String -> String -> String
nameOf base overload
  | name `elem` ["data", "where"] = name ++ "'"
  | otherwise = name
  where
    (leading, rest) = span (== '_') base
    middle = dropWhileEnd (== '_') rest
    name = leading ++ camelCase (middle ++ ['_' | not (null overload)] ++ overload) ++ drop (length middle) rest

labelName :: String -> String
labelName = camelCase . map toLower

camelCase :: String -> String
camelCase ('_' : c : rest) = camelCase (toUpper c : rest)
camelCase (c : rest) = c : camelCase rest
camelCase "" = ""
