{-# LANGUAGE DefaultSignatures #-}
{-# LANGUAGE FlexibleInstances #-}
{-# LANGUAGE ScopedTypeVariables #-}

-- | What a tensor is, and its elements to and from host memory.
module Tenon.Host
  ( shape,
    strides,
    dtype,
    device,
    requiresGrad,
    isDefined,
    render,
    Element,
    fromList,
    toList,
    toElement,
    fromBytes,
    toBytes,
    fromDLPack,
    toDLPack,
  )
where

import Control.Exception (mask_, throwIO)
import Control.Monad (zipWithM_)
import Data.ByteString (ByteString)
import Data.ByteString.Internal (create)
import Data.ByteString.Unsafe (unsafeUseAsCStringLen)
import Data.Complex (Complex)
import Foreign
import Foreign.C
import Tenon.Error
import Tenon.Internal.C
import Tenon.Internal.Collector
import Tenon.Types

foreign import ccall safe
  tenon_tensor_from_host :: Ptr a -> Int -> Ptr Int -> Int -> Word8 -> Device -> Ptr (Ptr Tensor) -> Fallible

foreign import ccall safe tenon_tensor_read :: Ptr Tensor -> Word8 -> Ptr a -> Int -> Fallible

foreign import ccall safe tenon_tensor_to_text :: Ptr Tensor -> Ptr CString -> Fallible

foreign import ccall safe tenon_tensor_from_dlpack :: Ptr a -> Ptr (Ptr Tensor) -> Fallible

foreign import ccall safe tenon_tensor_to_dlpack :: Ptr Tensor -> Ptr Int64 -> Ptr (Ptr a) -> Fallible

describe :: (TensorInfo -> a) -> Tensor -> IO a
describe part (Tensor tensor) = part <$> withForeignPtr tensor describePointer

shape :: Tensor -> IO [Int]
shape = describe infoSizes

-- | In elements.
strides :: Tensor -> IO [Int]
strides = describe infoStrides

dtype :: Tensor -> IO DType
dtype = describe infoDType

device :: Tensor -> IO Device
device = describe infoDevice

requiresGrad :: Tensor -> IO Bool
requiresGrad = describe infoRequiresGrad

-- | False for a result that the operator left out, as a backward operator may.
isDefined :: Tensor -> Bool
isDefined = (/= nullPtr) . tensorPointer

-- | The values as text. More than 1000 are summarised.
render :: Tensor -> IO String
render tensor = withTensor tensor (takeText . tenon_tensor_to_text)

-- | A Haskell type that has a dtype.
class Element a where
  dtypeOf :: proxy a -> DType
  peekElement :: Ptr a -> Int -> IO a
  default peekElement :: Storable a => Ptr a -> Int -> IO a
  peekElement = peekElemOff
  pokeElement :: Ptr a -> Int -> a -> IO ()
  default pokeElement :: Storable a => Ptr a -> Int -> a -> IO ()
  pokeElement = pokeElemOff

instance Element Bool where
  dtypeOf _ = Bool
  peekElement items i = (/= (0 :: Word8)) <$> peekByteOff items i
  pokeElement items i x = pokeByteOff items i (fromBool x :: Word8)

instance Element Int where dtypeOf _ = Int64
instance Element Int8 where dtypeOf _ = Int8
instance Element Int16 where dtypeOf _ = Int16
instance Element Int32 where dtypeOf _ = Int32
instance Element Int64 where dtypeOf _ = Int64
instance Element Word8 where dtypeOf _ = UInt8
instance Element Word16 where dtypeOf _ = UInt16
instance Element Word32 where dtypeOf _ = UInt32
instance Element Word64 where dtypeOf _ = UInt64
instance Element Float where dtypeOf _ = Float32
instance Element Double where dtypeOf _ = Float64
instance Element (Complex Float) where dtypeOf _ = Complex64
instance Element (Complex Double) where dtypeOf _ = Complex128

elementBytes :: DType -> Int
elementBytes it
  | it == Complex128 = 16
  | it `elem` [Int64, UInt64, Float64, Complex64] = 8
  | it `elem` [Int32, UInt32, Float32, Complex32] = 4
  | it `elem` [Int16, UInt16, Float16, BFloat16] = 2
  | otherwise = 1

fromHost :: DType -> [Int] -> Ptr a -> Int -> IO Tensor
fromHost kind sizes items bytes = withArrayLen sizes $ \rank sizes' -> mask_ $ do
  let copy = tenon_tensor_from_host items bytes sizes' rank (dtypeCode kind) cpu
  checked (retrying (pure True) . copy) >>= adoptTensor

toHost :: Tensor -> DType -> Int -> Ptr a -> IO ()
toHost tensor kind bytes items = withTensor tensor $ \it ->
  check (retrying (pure True) (tenon_tensor_read it (dtypeCode kind) items bytes))

-- | A tensor on 'cpu' with these sizes and, in row-major order, these elements.
fromList :: Element a => [Int] -> [a] -> IO Tensor
fromList sizes values = allocaBytesAligned bytes 16 $ \items -> do
  zipWithM_ (pokeElement items) [0 ..] values
  fromHost (dtypeOf values) sizes items bytes
  where
    bytes = length values * elementBytes (dtypeOf values)
{-# INLINEABLE fromList #-}

-- | The elements in row-major order, converted, from any device.
toList :: forall a. Element a => Tensor -> IO [a]
toList tensor = do
  count <- product <$> shape tensor
  let kind = dtypeOf ([] :: [a])
      bytes = count * elementBytes kind
  allocaBytesAligned bytes 16 $ \items -> do
    toHost tensor kind bytes items
    let from 0 values = pure values
        from n values = peekElement items (n - 1) >>= \x -> from (n - 1) (x : values)
    from count []
{-# INLINEABLE toList #-}

-- | The only element, converted.
toElement :: Element a => Tensor -> IO a
toElement tensor = do
  sizes <- shape tensor
  if product sizes == 1
    then head <$> toList tensor
    else throwIO (TenonError ValueError ("toElement: needs one element, but the shape is " ++ show sizes))

-- | A tensor on 'cpu' with a copy of these row-major elements.
fromBytes :: DType -> [Int] -> ByteString -> IO Tensor
fromBytes kind sizes bytes = unsafeUseAsCStringLen bytes (uncurry (fromHost kind sizes))

-- | A copy of the elements in row-major order, from any device.
toBytes :: Tensor -> IO ByteString
toBytes tensor = do
  info <- describe id tensor
  let bytes = product (infoSizes info) * elementBytes (infoDType info)
  create bytes (toHost tensor (infoDType info) bytes)

-- | Shares the memory of a @DLManagedTensorVersioned@, and takes over the call of its deleter, which
-- must not be a Haskell function.
fromDLPack :: Ptr a -> IO Tensor
fromDLPack array = mask_ (checked (tenon_tensor_from_dlpack array) >>= adoptTensor)

-- | Lends the tensor's memory as a @DLManagedTensorVersioned@, until its deleter is called.
toDLPack :: Tensor -> IO (Ptr a)
toDLPack tensor = withTensor tensor $ \it -> checked (tenon_tensor_to_dlpack it nullPtr)
