{-# LANGUAGE AllowAmbiguousTypes #-}
{-# LANGUAGE DataKinds #-}
{-# LANGUAGE FlexibleContexts #-}
{-# LANGUAGE FlexibleInstances #-}
{-# LANGUAGE FunctionalDependencies #-}
{-# LANGUAGE GADTs #-}
{-# LANGUAGE KindSignatures #-}
{-# LANGUAGE LambdaCase #-}
{-# LANGUAGE MagicHash #-}
{-# LANGUAGE ScopedTypeVariables #-}
{-# LANGUAGE TypeApplications #-}
{-# LANGUAGE TypeOperators #-}
{-# LANGUAGE UndecidableInstances #-}

-- | Turns an operator into a Haskell function of a given type.
module Tenon.Signature
  ( Signature,
    Argument (toValue),
    Result,
    Option ((:=)),
    Label,
    (:::),
    catalogued,
    findOperator,
    call,
  )
where

import Control.Exception (throwIO)
import Data.Kind (Type)
import Data.Maybe (fromMaybe)
import GHC.Exts (Addr#, unpackCString#)
import GHC.OverloadedLabels (IsLabel (fromLabel))
import GHC.TypeLits (ErrorMessage (ShowType, Text, (:<>:)), Symbol, TypeError)
import System.IO.Unsafe (unsafePerformIO)
import qualified Tenon.Error as Error
import Tenon.Internal.Call
import Tenon.Internal.Collector (undefinedTensor)
import Tenon.Types

class Argument a where toValue :: a -> Value

instance Argument Value where toValue = id
instance Argument Tensor where toValue = TensorValue
instance Argument Scalar where toValue = ScalarValue
instance Argument Bool where toValue = ScalarValue . BoolScalar
instance Argument Int where toValue = ScalarValue . IntScalar
instance Argument Double where toValue = ScalarValue . FloatScalar
instance Argument String where toValue = StringValue
instance Argument DType where toValue = DTypeValue
instance Argument Device where toValue = DeviceValue
instance Argument Layout where toValue = LayoutValue
instance Argument MemoryFormat where toValue = MemoryFormatValue
instance Argument Generator where toValue = GeneratorValue
instance Argument Stream where toValue = StreamValue
instance Argument [Int] where toValue = IntsValue
instance Argument [Double] where toValue = FloatsValue
instance Argument [Bool] where toValue = BoolsValue
instance Argument [Tensor] where toValue = TensorsValue
instance Argument [Maybe Tensor] where toValue = TensorsValue . map (fromMaybe undefinedTensor)
instance Argument [Scalar] where toValue = ListValue . map ScalarValue
instance Argument [String] where toValue = ListValue . map StringValue
instance Argument a => Argument (Maybe a) where toValue = maybe None toValue

-- | One result, or a tuple of them.
class Result a where
  -- Gives the results that are left, too.
  fromValues :: [Value] -> Maybe (a, [Value])

single :: (Value -> Maybe a) -> [Value] -> Maybe (a, [Value])
single convert (value : rest) | Just x <- convert value = Just (x, rest)
single _ _ = Nothing
{-# INLINE single #-}

instance Result Value where fromValues = single Just

instance Result Tensor where
  fromValues = single $ \case TensorValue x -> Just x; None -> Just undefinedTensor; _ -> Nothing

instance Result [Tensor] where
  fromValues = single $ \case TensorsValue xs -> Just xs; None -> Just []; _ -> Nothing

instance Result Scalar where fromValues = single $ \case ScalarValue x -> Just x; _ -> Nothing
instance Result Bool where fromValues = single $ \case ScalarValue (BoolScalar x) -> Just x; _ -> Nothing
instance Result Int where fromValues = single $ \case ScalarValue (IntScalar x) -> Just x; _ -> Nothing
instance Result Double where fromValues = single $ \case ScalarValue (FloatScalar x) -> Just x; _ -> Nothing
instance Result DType where fromValues = single $ \case DTypeValue x -> Just x; _ -> Nothing
instance Result () where fromValues rest = Just ((), rest)

-- Gives a constructor one more result.
andNext :: Result a => ([Value] -> Maybe (a -> b, [Value])) -> [Value] -> Maybe (b, [Value])
andNext before values = do
  (make, rest) <- before values
  (x, rest') <- fromValues rest
  Just (make x, rest')
{-# NOINLINE andNext #-}

first :: Result a => (a -> b) -> [Value] -> Maybe (b, [Value])
first make = andNext (\values -> Just (make, values))

instance (Result a, Result b) => Result (a, b) where
  fromValues = andNext $ first (,)

instance (Result a, Result b, Result c) => Result (a, b, c) where
  fromValues = andNext . andNext $ first (,,)

instance (Result a, Result b, Result c, Result d) => Result (a, b, c, d) where
  fromValues = andNext . andNext . andNext $ first (,,,)

instance (Result a, Result b, Result c, Result d, Result e) => Result (a, b, c, d, e) where
  fromValues = andNext . andNext . andNext . andNext $ first (,,,,)

instance
  (Result a, Result b, Result c, Result d, Result e, Result f) =>
  Result (a, b, c, d, e, f)
  where
  fromValues = andNext . andNext . andNext . andNext . andNext $ first (,,,,,)

instance
  (Result a, Result b, Result c, Result d, Result e, Result f, Result g) =>
  Result (a, b, c, d, e, f, g)
  where
  fromValues = andNext . andNext . andNext . andNext . andNext . andNext $ first (,,,,,,)

instance
  (Result a, Result b, Result c, Result d, Result e, Result f, Result g, Result h) =>
  Result (a, b, c, d, e, f, g, h)
  where
  fromValues = andNext . andNext . andNext . andNext . andNext . andNext . andNext $ first (,,,,,,,)

instance
  (Result a, Result b, Result c, Result d, Result e, Result f, Result g, Result h, Result i) =>
  Result (a, b, c, d, e, f, g, h, i)
  where
  fromValues = andNext . andNext . andNext . andNext . andNext . andNext . andNext . andNext $ first (,,,,,,,,)

-- | The name and type of an argument that has a default.
data (name :: Symbol) ::: (a :: Type)

-- | Written @#name@, with @OverloadedLabels@.
newtype Label (options :: [Type]) a = Label Int

-- | A value for one of the arguments that have defaults: @#keepdim := True@.
data Option options = forall a. Argument a => Label options a := a

infix 1 :=

class Has (name :: Symbol) (options :: [Type]) a | name options -> a where position :: Int

instance {-# OVERLAPPING #-} a ~ b => Has name (name ::: a ': rest) b where position = 0

instance Has name rest a => Has name (other ': rest) a where position = 1 + position @name @rest

instance
  (TypeError ('Text "This operator has no option " ':<>: 'ShowType name), a ~ ()) =>
  Has name '[] a
  where
  position = 0

instance Has name options a => IsLabel name (Label options a) where
  fromLabel = Label (position @name @options)

data Target = Target
  { operator :: !Operator,
    -- For each argument, last first: its position among those with defaults, if it has one.
    places :: [Maybe Int],
    -- Whether the arguments with defaults can simply be left off the end.
    trailing :: !Bool
  }

-- | A function from 'Argument's to an action with a 'Result'.
class Signature f where
  -- The arguments so far come last first.
  gather :: Target -> [Value] -> f

instance (Argument a, Signature f) => Signature (a -> f) where
  gather target values x = let value = toValue x in value `seq` gather target (value : values)

instance Result r => Signature (IO r) where
  gather target values = run target $! if trailing target then values else arrange [] target values

instance {-# OVERLAPPING #-} Result r => Signature ([Option options] -> IO r) where
  gather target values options =
    run target $! arrange (reverse [(i, toValue x) | Label i := x <- options]) target values

arrange :: [(Int, Value)] -> Target -> [Value] -> [Value]
arrange options = go . places
  where
    go (Just i : rest) values = (: go rest values) $! fromMaybe Default (lookup i options)
    go (Nothing : rest) (value : values) = value : go rest values
    go _ _ = []

run :: Result r => Target -> [Value] -> IO r
run target values = do
  given <- callOperator (operator target) values
  case fromValues given of
    Just (result, []) -> pure result
    _ ->
      throwIO . Error.TenonError Error.TypeError $
        operatorName (operator target) ++ ": its results aren't of the type that was asked for"

-- | The text is a schema's name, a space, and for each argument @r@ if it is required or else @d@.
catalogued :: Signature f => Addr# -> f
catalogued text = gather target []
  where
    (name, letters) = drop 1 <$> break (== ' ') (unpackCString# text)
    counts = scanl (\n letter -> n + fromEnum (letter == 'd')) 0 letters
    target = unsafePerformIO $ do
      found <- lookUp name
      let places' = [if letter == 'd' then Just n else Nothing | (letter, n) <- zip letters counts]
      pure (Target found (reverse places') ('r' `notElem` dropWhile (== 'r') letters))
{-# NOINLINE catalogued #-}

-- | Any operator, such as a plugin's own, at the type that the caller gives. The arguments are in the
-- schema's order, and those with defaults can be left off the end. Types are checked at each call.
findOperator :: Signature f => String -> IO f
findOperator name = (\found -> gather (Target found [] True) []) <$> lookUp name

-- | The same, for arguments and results whose types aren't known until the program runs.
call :: String -> [Value] -> IO [Value]
call name values = lookUp name >>= \found -> callOperator found (reverse values)
