{-# LANGUAGE PatternSynonyms #-}

-- | The constants and structures of the C API.
module Tenon.Internal.C where

import Foreign
import Foreign.C
import Tenon.Types

#include <tenon/c_api.h>

data CError
data CValue
data CTensorInfo
data CModelInfo
data CPort
data CNamedTensors

type Status = Int32

-- | A function that lacks only its last argument, the place for its error.
type Fallible = Ptr (Ptr CError) -> IO Status

pattern Ok, OutOfMemoryStatus, FirstErrorStatus :: Status
pattern Ok = #const TENON_OK
pattern OutOfMemoryStatus = #const TENON_ERROR_OUT_OF_MEMORY
pattern FirstErrorStatus = #const TENON_ERROR_VALUE

type Kind = Int32

pattern DefaultKind :: Kind
pattern DefaultKind = #{const TENON_VALUE_DEFAULT}
pattern NoneKind :: Kind
pattern NoneKind = #{const TENON_VALUE_NONE}
pattern BoolKind :: Kind
pattern BoolKind = #{const TENON_VALUE_BOOL}
pattern IntKind :: Kind
pattern IntKind = #{const TENON_VALUE_INT}
pattern FloatKind :: Kind
pattern FloatKind = #{const TENON_VALUE_FLOAT}
pattern ComplexKind :: Kind
pattern ComplexKind = #{const TENON_VALUE_COMPLEX}
pattern TensorKind :: Kind
pattern TensorKind = #{const TENON_VALUE_TENSOR}
pattern StringKind :: Kind
pattern StringKind = #{const TENON_VALUE_STRING}
pattern DTypeKind :: Kind
pattern DTypeKind = #{const TENON_VALUE_DTYPE}
pattern DeviceKind :: Kind
pattern DeviceKind = #{const TENON_VALUE_DEVICE}
pattern LayoutKind :: Kind
pattern LayoutKind = #{const TENON_VALUE_LAYOUT}
pattern MemoryFormatKind :: Kind
pattern MemoryFormatKind = #{const TENON_VALUE_MEMORY_FORMAT}
pattern IntsKind :: Kind
pattern IntsKind = #{const TENON_VALUE_INTS}
pattern FloatsKind :: Kind
pattern FloatsKind = #{const TENON_VALUE_FLOATS}
pattern BoolsKind :: Kind
pattern BoolsKind = #{const TENON_VALUE_BOOLS}
pattern TensorsKind :: Kind
pattern TensorsKind = #{const TENON_VALUE_TENSORS}
pattern ListKind :: Kind
pattern ListKind = #{const TENON_VALUE_LIST}
pattern ObjectKind :: Kind
pattern ObjectKind = #{const TENON_VALUE_OBJECT}

generatorObject, streamObject :: Int
generatorObject = #const TENON_OBJECT_GENERATOR
streamObject = #const TENON_OBJECT_STREAM

retainGraphFlag, createGraphFlag, allowUnusedFlag :: Int32
retainGraphFlag = #const TENON_RETAIN_GRAPH
createGraphFlag = #const TENON_CREATE_GRAPH
allowUnusedFlag = #const TENON_ALLOW_UNUSED

noDType :: Word8
noDType = #const TENON_NO_DTYPE

dtypeCode :: DType -> Word8
dtypeCode = fromIntegral . fromEnum

-- | Host memory.
cpu :: Device
cpu = Device #const TENON_CPU

-- | The device that has shapes but no values.
meta :: Device
meta = Device #const TENON_META

valueBytes :: Int
valueBytes = #size tenon_value

valueAt :: Ptr CValue -> Int -> Ptr CValue
valueAt values i = values `plusPtr` (i * valueBytes)

kindField :: Ptr CValue -> Ptr Kind
kindField = #ptr tenon_value, kind

countField :: Ptr CValue -> Ptr Word32
countField = #ptr tenon_value, count

payload :: Ptr CValue -> Ptr a
payload = #ptr tenon_value, as

data TensorInfo = TensorInfo
  { infoSizes, infoStrides :: [Int],
    infoDevice :: Device,
    infoDType :: DType,
    infoRequiresGrad :: Bool
  }

withTensorInfo :: (Ptr CTensorInfo -> IO ()) -> IO TensorInfo
withTensorInfo fill = allocaBytes (#size tenon_tensor_info) $ \info -> do
  fill info
  rank <- (#peek tenon_tensor_info, rank) info
  TensorInfo
    <$> ((#peek tenon_tensor_info, sizes) info >>= peekArray rank)
    <*> ((#peek tenon_tensor_info, strides) info >>= peekArray rank)
    <*> (Device <$> (#peek tenon_tensor_info, device) info)
    <*> (toEnum . fromEnum <$> ((#peek tenon_tensor_info, dtype) info :: IO Word8))
    <*> peekFlag ((#ptr tenon_tensor_info, requires_grad) info)

-- | A model's inputs and outputs, each read by the given function, and the size of its state.
withModelInfo :: (CString -> CString -> Bool -> IO a) -> (Ptr CModelInfo -> IO ()) -> IO ([a], [a], Int)
withModelInfo readPort fill = allocaBytes (#size tenon_model_info) $ \info -> do
  fill info
  (,,)
    <$> ports ((#peek tenon_model_info, inputs) info) ((#peek tenon_model_info, input_count) info)
    <*> ports ((#peek tenon_model_info, outputs) info) ((#peek tenon_model_info, output_count) info)
    <*> (#peek tenon_model_info, state_count) info
  where
    ports getFirst getCount = do
      first <- getFirst :: IO (Ptr CPort)
      count <- getCount
      sequence [port (first `plusPtr` (i * #{size tenon_port})) | i <- [0 .. count - 1]]
    port at = do
      name <- (#peek tenon_port, name) at
      type' <- (#peek tenon_port, type) at
      readPort name type' =<< peekFlag ((#ptr tenon_port, frozen) at)

peekNamedTensors :: Ptr CNamedTensors -> IO [(CString, Ptr Tensor)]
peekNamedTensors loaded = do
  count <- (#peek tenon_named_tensors, count) loaded
  zip
    <$> ((#peek tenon_named_tensors, names) loaded >>= peekArray count)
    <*> ((#peek tenon_named_tensors, tensors) loaded >>= peekArray count)

peekFlag :: Ptr CBool -> IO Bool
peekFlag = fmap toBool . peek
