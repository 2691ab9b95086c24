-- | What operators take and give.
module Tenon.Types where

import Data.Complex (Complex ((:+)))
import Data.Int (Int32)
import Foreign.ForeignPtr (ForeignPtr)

-- | A shared handle to a strided view of memory, which the garbage collector releases.
newtype Tensor = Tensor (ForeignPtr Tensor)

-- | A source of random numbers.
newtype Generator = Generator (ForeignPtr Generator)

-- | A queue of work on a device.
newtype Stream = Stream (ForeignPtr Stream)

newtype Device = Device Int32 deriving (Eq, Ord, Show)

-- The constructors of these three are in the order of the C API's codes.

data DType
  = Bool
  | UInt8
  | Int8
  | Int16
  | Int32
  | Int64
  | Float16
  | BFloat16
  | Float32
  | Float64
  | Complex32
  | Complex64
  | Complex128
  | UInt16
  | UInt32
  | UInt64
  | Float8E4M3FN
  | Float8E5M2
  | Float8E4M3FNUZ
  | Float8E5M2FNUZ
  deriving (Eq, Ord, Show, Enum, Bounded)

data Layout = Strided | SparseCoo | SparseCsr | SparseCsc | SparseBsr | SparseBsc | Jagged
  deriving (Eq, Show, Enum)

data MemoryFormat = ContiguousFormat | PreserveFormat | ChannelsLast | ChannelsLast3d
  deriving (Eq, Show, Enum)

-- | A number whose kind takes part in promotion. The literal @1@ is an 'IntScalar', and @1.0@ a
-- 'FloatScalar'.
data Scalar
  = BoolScalar !Bool
  | IntScalar !Int
  | FloatScalar !Double
  | ComplexScalar !(Complex Double)
  deriving (Eq, Show)

instance Num Scalar where
  (+) = arithmetic (+) (+) (+)
  (-) = arithmetic (-) (-) (-)
  (*) = arithmetic (*) (*) (*)
  negate x = arithmetic (const negate) (const negate) (const negate) x x
  abs x = arithmetic (const abs) (const abs) (const abs) x x
  signum x = arithmetic (const signum) (const signum) (const signum) x x
  fromInteger n
    | toInteger (fromInteger n :: Int) == n = IntScalar (fromInteger n)
    | otherwise = FloatScalar (fromInteger n)

instance Fractional Scalar where
  x / y = floating (/) (/) x y
  fromRational = FloatScalar . fromRational

type Binary a = a -> a -> a

-- Works in the wider kind of the two.
arithmetic :: Binary Integer -> Binary Double -> Binary (Complex Double) -> Binary Scalar
arithmetic onIntegers onReals onComplex x y =
  maybe (floating onReals onComplex x y) fromInteger (onIntegers <$> whole x <*> whole y)
  where
    whole (BoolScalar b) = Just (if b then 1 else 0)
    whole (IntScalar n) = Just (toInteger n)
    whole _ = Nothing

floating :: Binary Double -> Binary (Complex Double) -> Binary Scalar
floating onReals onComplex x y = case (widened x, widened y) of
  (Left a, Left b) -> FloatScalar (onReals a b)
  (a, b) -> ComplexScalar (onComplex (either (:+ 0) id a) (either (:+ 0) id b))
  where
    widened (BoolScalar b) = Left (if b then 1 else 0)
    widened (IntScalar n) = Left (fromIntegral n)
    widened (FloatScalar real) = Left real
    widened (ComplexScalar z) = Right z

-- | Any argument or result, for calls whose types aren't known until they run.
data Value
  = None
  | -- | For an argument: the schema's default.
    Default
  | ScalarValue !Scalar
  | TensorValue !Tensor
  | StringValue String
  | DTypeValue !DType
  | DeviceValue !Device
  | LayoutValue !Layout
  | MemoryFormatValue !MemoryFormat
  | GeneratorValue !Generator
  | StreamValue !Stream
  | IntsValue [Int]
  | FloatsValue [Double]
  | BoolsValue [Bool]
  | TensorsValue [Tensor]
  | ListValue [Value]
