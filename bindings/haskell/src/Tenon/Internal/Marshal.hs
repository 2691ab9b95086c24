{-# LANGUAGE BangPatterns #-}
{-# LANGUAGE MagicHash #-}
{-# LANGUAGE UnboxedTuples #-}

-- | 'Value's to and from @tenon_value@s.
module Tenon.Internal.Marshal (Frame (..), withFrame, takeValue, tensorsIn) where

import Control.Exception (finally, mask_, throwIO)
import Control.Monad (foldM, (<$!>))
import qualified Data.ByteString as Bytes
import Data.Complex (Complex)
import Foreign
import Foreign.ForeignPtr.Unsafe (unsafeForeignPtrToPtr)
import GHC.Exts (touch#)
import GHC.ForeignPtr (mallocPlainForeignPtrBytes)
import GHC.IO (IO (IO))
import Tenon.Error
import Tenon.Internal.C
import Tenon.Internal.Collector
import Tenon.Types

foreign import ccall unsafe tenon_value_release :: Ptr CValue -> IO ()

-- | A call's arguments, and the places for what it gives.
data Frame = Frame {arguments :: !(Ptr CValue), argumentCount :: !Int, results :: !(Ptr CValue)}

-- | Makes a call with so many results. The arguments come last first, as currying gathers them.
withFrame :: [Value] -> Int -> (Frame -> Fallible) -> IO [Value]
withFrame reversed resultCount action = do
  let measure !n !bytes (value : rest) = measure (n + 1) (bytes + itemBytes value) rest
      measure n bytes [] = (n, bytes)
      !(!count, !extra) = measure 0 0 reversed
  memory <- mallocPlainForeignPtrBytes ((1 + resultCount + count) * valueBytes + extra)
  let start = unsafeForeignPtrToPtr memory
      errorPlace = castPtr start
      frame = Frame (valueAt start (1 + resultCount)) count (valueAt start 1)
      fill !i !spare (value : rest) = do
        spare' <- write (valueAt (arguments frame) i) spare value
        fill (i - 1) spare' rest
      fill _ _ [] = pure ()
  fill (count - 1) (castPtr (valueAt (arguments frame) count)) reversed
  mask_ $ do
    status <- action frame errorPlace
    keepAliveUntilHere reversed
    values <-
      if status == Ok
        then takeEach takeValue (results frame) resultCount
        else raise errorPlace status `finally` touchForeignPtr memory
    values <$ touchForeignPtr memory
{-# INLINE withFrame #-}

keepAliveUntilHere :: a -> IO ()
keepAliveUntilHere x = IO (\s -> (# touch# x s, () #))

takeEach :: (Ptr CValue -> IO Value) -> Ptr CValue -> Int -> IO [Value]
takeEach get first = go []
  where
    go values 0 = pure values
    go values n = get (valueAt first (n - 1)) >>= \value -> go (value : values) (n - 1)
{-# INLINE takeEach #-}

-- The most that a value's items take, as a multiple of 8.
itemBytes :: Value -> Int
itemBytes value = case value of
  StringValue text -> 8 * length text
  IntsValue items -> 8 * length items
  FloatsValue items -> 8 * length items
  BoolsValue items -> 8 * length items
  TensorsValue items -> 8 * length items
  ListValue items -> sum [valueBytes + itemBytes item | item <- items]
  _ -> 0

-- Puts the value's items, if it has any, at `spare`, and returns the end of them.
write :: Ptr CValue -> Ptr () -> Value -> IO (Ptr ())
write !place !spare value = case value of
  TensorValue tensor
    | tensorPointer tensor /= nullPtr -> one TensorKind (tensorPointer tensor)
    | otherwise -> one NoneKind nullPtr
  None -> one NoneKind nullPtr
  Default -> one DefaultKind nullPtr
  ScalarValue (BoolScalar b) -> code BoolKind b
  ScalarValue (IntScalar n) -> one IntKind n
  ScalarValue (FloatScalar x) -> one FloatKind x
  ScalarValue (ComplexScalar z) -> one ComplexKind z
  DTypeValue dtype -> code DTypeKind dtype
  DeviceValue (Device device) -> code DeviceKind device
  LayoutValue layout -> code LayoutKind layout
  MemoryFormatValue format -> code MemoryFormatKind format
  GeneratorValue (Generator it) -> spare <$ put ObjectKind generatorObject (unsafeForeignPtrToPtr it)
  StreamValue (Stream it) -> spare <$ put ObjectKind streamObject (unsafeForeignPtrToPtr it)
  StringValue text -> list StringKind id (Bytes.unpack (encodeText text))
  IntsValue items -> list IntsKind id items
  FloatsValue items -> list FloatsKind id items
  BoolsValue items -> list BoolsKind (fromBool :: Bool -> Word8) items
  TensorsValue items -> list TensorsKind tensorPointer items
  ListValue items -> do
    let first = castPtr spare
        writeItem end (i, item) = write (valueAt first i) end item
    put ListKind (length items) first
    foldM writeItem (castPtr (valueAt first (length items))) (zip [0 ..] items)
  where
    put :: Storable a => Kind -> Int -> a -> IO ()
    put kind count x = do
      poke (kindField place) kind
      poke (countField place) (fromIntegral count)
      poke (payload place) x
    one :: Storable a => Kind -> a -> IO (Ptr ())
    one kind x = spare <$ put kind 0 x
    code :: Enum a => Kind -> a -> IO (Ptr ())
    code kind = one kind . fromEnum
    list :: Storable b => Kind -> (a -> b) -> [a] -> IO (Ptr ())
    list kind convert = go 0 (castPtr spare)
      where
        go !n !at (item : rest) = poke at (convert item) >> go (n + 1) (advancePtr at 1) rest
        go n at [] = alignPtr (castPtr at) 8 <$ put kind n spare
    {-# INLINE list #-}

-- | Takes over a result. Asynchronous exceptions must be masked from the call that gave it.
takeValue :: Ptr CValue -> IO Value
takeValue place = do
  kind <- peek (kindField place)
  if kind == TensorKind
    then TensorValue <$!> (peek (payload place) >>= adoptTensor)
    else copyValue place `finally` tenon_value_release place

copyValue :: Ptr CValue -> IO Value
copyValue place = do
  kind <- peek (kindField place)
  count <- fromIntegral <$> peek (countField place)
  let one :: Storable a => IO a
      one = peek (payload place)
      code :: Enum a => IO a
      code = toEnum <$> one
      items :: Storable a => IO [a]
      items = one >>= peekArray count
  case kind of
    NoneKind -> pure None
    BoolKind -> ScalarValue . BoolScalar <$> code
    IntKind -> ScalarValue . IntScalar <$> one
    FloatKind -> ScalarValue . FloatScalar <$> one
    ComplexKind -> ScalarValue . ComplexScalar <$> (one :: IO (Complex Double))
    TensorKind -> TensorValue <$> (one >>= shareTensor)
    StringKind -> StringValue . decodeText . Bytes.pack <$> items
    DTypeKind -> DTypeValue <$> code
    DeviceKind -> DeviceValue . Device <$> code
    LayoutKind -> LayoutValue <$> code
    MemoryFormatKind -> MemoryFormatValue <$> code
    IntsKind -> IntsValue <$> items
    FloatsKind -> FloatsValue <$> items
    BoolsKind -> BoolsValue . map (/= (0 :: Word8)) <$> items
    TensorsKind -> TensorsValue <$> (items >>= mapM shareTensor)
    ListKind -> ListValue <$> (one >>= \first -> takeEach copyValue first count)
    _ -> throwIO (TenonError NotImplementedError "a generator, storage or stream can't be a result")

tensorsIn :: [Value] -> [Tensor]
tensorsIn = concatMap inside
  where
    inside (TensorValue tensor) = [tensor]
    inside (TensorsValue tensors) = tensors
    inside (ListValue values) = tensorsIn values
    inside _ = []
