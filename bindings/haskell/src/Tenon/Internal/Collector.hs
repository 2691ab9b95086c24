-- | Hands native objects to the garbage collector, and makes it run when they fill memory.
--
-- GHC collects when its own heap fills, and a tensor of any size takes 150 bytes of that. So results
-- are counted here. After each 'step' of growth the young generation is collected, which is cheap,
-- and the old one only if memory is still well above what its last collection left.
module Tenon.Internal.Collector
  ( adoptTensor,
    shareTensor,
    undefinedTensor,
    tensorPointer,
    withTensors,
    withTensor,
    adoptHandle,
    reviewMemory,
    watchDevice,
    collectGarbage,
    retrying,
    describePointer,
  )
where

import Control.Concurrent (threadDelay)
import Control.Exception
import Control.Monad
import Data.IORef
import Foreign hiding (void)
import qualified Foreign.Concurrent
import Foreign.ForeignPtr.Unsafe (unsafeForeignPtrToPtr)
import System.IO.Unsafe (unsafePerformIO)
import System.Mem (performMajorGC, performMinorGC)
import Tenon.Error
import Tenon.Internal.C
import Tenon.Types

foreign import ccall unsafe tenon_tensor_retain :: Ptr Tensor -> IO (Ptr Tensor)

foreign import ccall unsafe tenon_tensor_release :: Ptr Tensor -> IO ()

foreign import ccall unsafe "&tenon_tensor_release" tensorFinalizer :: FinalizerPtr Tensor

foreign import ccall unsafe tenon_tensor_claim_bytes :: Ptr Tensor -> IO Int

foreign import ccall unsafe tenon_tensor_describe :: Ptr Tensor -> Ptr CTensorInfo -> Fallible

foreign import ccall unsafe tenon_memory_use :: Device -> Ptr Int -> Ptr Int -> Fallible

-- The size of GHC's heap, in MiB.
foreign import ccall unsafe "&mblocks_allocated" heapBlocks :: Ptr Int

step, large, handleBytes :: Int
step = 32 * 1024 * 1024
large = 64 * 1024
handleBytes = 256

-- Bytes of results since the last collection. Threads may lose each other's counts, which only
-- delays it.
claimed :: Ptr Int
claimed = unsafePerformIO (new 0)
{-# NOINLINE claimed #-}

-- The least that the watched devices have held since the last collection of each kind.
data Marks = Marks {afterMinor, afterMajor :: !Int}

marks :: IORef Marks
marks = unsafePerformIO (newIORef (Marks 0 0))
{-# NOINLINE marks #-}

watched :: IORef [Device]
watched = unsafePerformIO (newIORef [cpu])
{-# NOINLINE watched #-}

watchDevice :: Device -> IO ()
watchDevice device = do
  known <- elem device <$> readIORef watched
  unless known . atomicModifyIORef' watched $ \others -> (device : filter (/= device) others, ())

-- A device whose plugin has been unloaded gives an error, and holds nothing.
liveBytes :: IO Int
liveBytes = readIORef watched >>= fmap sum . mapM on
  where
    on device = with 0 $ \live -> tenon_memory_use device live nullPtr nullPtr >> peek live

-- | Collects if memory has grown enough. Live bytes also show what no result accounts for, such as
-- the tensors that a small loss keeps for its gradient.
reviewMemory :: IO ()
reviewMemory = do
  live <- liveBytes
  fresh <- peek claimed
  before <- readIORef marks
  if max fresh (live - afterMinor before) < step
    then writeIORef marks $! Marks (min live (afterMinor before)) (min live (afterMajor before))
    else do
      left <- collectWith performMinorGC
      -- A major collection takes time in proportion to the heap, so a large one earns more room.
      heap <- (* (1024 * 1024)) <$> peek heapBlocks
      if left - afterMajor before < maximum [2 * step, afterMajor before `div` 4, heap]
        then writeIORef marks $! Marks left (min left (afterMajor before))
        else collectEverything

-- GHC puts off the C finalizers that a collection finds until the start of the next.
collectWith :: IO () -> IO Int
collectWith collect = poke claimed 0 >> collect >> performMinorGC >> liveBytes

collectEverything :: IO ()
collectEverything = collectWith performMajorGC >>= \left -> writeIORef marks $! Marks left left

-- | Releases every unreachable tensor, model and stream. Programs needn't call it.
collectGarbage :: IO ()
collectGarbage = do
  collectEverything
  -- Other objects than tensors are released by a thread that the collection starts.
  threadDelay 2000

-- | Tries once more, after a collection, a call that ran out of memory and can be repeated.
retrying :: IO Bool -> Fallible -> Fallible
retrying canRepeat action place = do
  status <- action place
  if status /= OutOfMemoryStatus
    then pure status
    else do
      uninterruptibleMask_ collectGarbage
      again <- canRepeat
      if again then discardError place >> action place else pure status
{-# INLINE retrying #-}

describePointer :: Ptr Tensor -> IO TensorInfo
describePointer tensor = withTensorInfo (check . tenon_tensor_describe tensor)

-- | Takes over a reference. Asynchronous exceptions must be masked from the call that gave it.
adoptTensor :: Ptr Tensor -> IO Tensor
adoptTensor tensor
  | tensor == nullPtr = pure undefinedTensor
  | otherwise = do
    bytes <- tenon_tensor_claim_bytes tensor
    total <- (+ (bytes + handleBytes)) <$> peek claimed
    poke claimed total
    -- Before the result has a ForeignPtr, which a collection would move to the old generation.
    when (bytes >= large || total >= step) $ do
      describePointer tensor >>= watchDevice . infoDevice
      reviewMemory
    Tensor <$!> newForeignPtr tensorFinalizer tensor

-- | For a reference that something else owns.
shareTensor :: Ptr Tensor -> IO Tensor
shareTensor = mask_ . (tenon_tensor_retain >=> adoptTensor)

-- | It stands for None, where a result is typed as a tensor.
undefinedTensor :: Tensor
undefinedTensor = Tensor (unsafePerformIO (newForeignPtr_ nullPtr))
{-# NOINLINE undefinedTensor #-}

-- | It holds only while the tensor is kept alive.
tensorPointer :: Tensor -> Ptr Tensor
tensorPointer (Tensor tensor) = unsafeForeignPtrToPtr tensor

-- | Holds references of its own. When the main thread ends, GHC runs every C finalizer without
-- waiting for other threads' foreign calls.
withTensors :: [Tensor] -> ([Ptr Tensor] -> IO a) -> IO a
withTensors tensors = bracket (mapM retain tensors) (mapM_ tenon_tensor_release)
  where
    retain (Tensor tensor) = withForeignPtr tensor tenon_tensor_retain

withTensor :: Tensor -> (Ptr Tensor -> IO a) -> IO a
withTensor tensor use = withTensors [tensor] (use . head)

-- | Makes an object other than a tensor. Its finalizer is Haskell's, which may block, and doesn't
-- run at exit.
adoptHandle :: (Ptr a -> IO ()) -> (Ptr (Ptr a) -> Fallible) -> IO (ForeignPtr a)
adoptHandle release make = mask_ $ do
  made <- checked (retrying (pure True) . make)
  reviewMemory
  Foreign.Concurrent.newForeignPtr made (release made)
