-- | The source of the operators' modules.
--
-- A function is its type and one call, which keeps thousands of them quick to compile.
module Generator.Modules (modules) where

import Data.List (intercalate, partition)
import Generator.Catalogue
import Generator.Names

-- | Each file's path and contents.
modules :: [Schema] -> Either String [(FilePath, String)]
modules schemas = do
  names <- functionNames (map fullName schemas)
  let part (title, initials) =
        ( "Tenon/Operators/" ++ title ++ ".hs",
          unlines . (header title ++) . concat $
            [functions named schema | (named, schema) <- zip names schemas, head named `elem` initials]
        )
  pure (("Tenon/Operators.hs", unlines everything) : map part parts)
  where
    everything =
      "module Tenon.Operators (module Part) where" :
        ["import Tenon.Operators." ++ title ++ " as Part" | (title, _) <- parts]

-- GHC's time and memory grow faster than a module's length.
parts :: [(String, [Char])]
parts =
  [ ("Underscored", "_"),
    ("AToC", ['a' .. 'c']),
    ("DToH", ['d' .. 'h']),
    ("IToM", ['i' .. 'm']),
    ("NToR", ['n' .. 'r']),
    ("SToZ", ['s' .. 'z'])
  ]

header :: String -> [String]
header title =
  [ "{-# LANGUAGE DataKinds, MagicHash, TypeOperators #-}",
    "{-# OPTIONS_GHC -O0 #-}",
    "module Tenon.Operators." ++ title ++ " where",
    "import Prelude (Bool, Double, IO, Int, Maybe, String)",
    "import Tenon.Signature (Option, catalogued, (:::))",
    "import Tenon.Types"
  ]

functions :: String -> Schema -> [String]
functions named schema = function named [] ++ if null defaulted then [] else withOptions
  where
    (required, defaulted) = partition ((== Required) . byDefault) (arguments schema)
    withOptions = function (named ++ "'") ["[Option '[" ++ commas (map option defaulted) ++ "]]"]
    option it =
      show (labelName (name it)) ++ " ::: "
        ++ typeOf it {optional = optional it && byDefault it /= DefaultsToNone}
    places = [if byDefault it == Required then 'r' else 'd' | it <- arguments schema]
    result = "IO (" ++ commas (map typeOf (results schema)) ++ ")"
    function title options =
      [ "-- | > " ++ text schema,
        title ++ " :: " ++ intercalate " -> " (map typeOf required ++ options ++ [result]),
        title ++ " = catalogued " ++ show (fullName schema ++ ' ' : places) ++ "#"
      ]
    commas = intercalate ", "

typeOf :: Argument -> String
typeOf it = (if optional it then "Maybe " else "") ++ spelt (kind it)
  where
    spelt "int" = "Int"
    spelt "float" = "Double"
    spelt "bool" = "Bool"
    spelt "str" = "String"
    spelt "ScalarType" = "DType"
    spelt "Storage" = "Tensor"
    spelt "Tensor?" = "Maybe Tensor"
    spelt other = case break (== '[') other of
      (item, "[]") -> "[" ++ spelt item ++ "]"
      _ -> other
