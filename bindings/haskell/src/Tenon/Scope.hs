-- | Settings that hold for one action.
--
-- Tenon keeps them for each OS thread, while Haskell's threads share those and move between them.
-- So the action runs in a bound thread, whose OS thread is its alone.
module Tenon.Scope (noGrad, enableGrad, isGradEnabled, withAutocast, withStrict, withStream) where

import Control.Concurrent
import Control.Exception hiding (TypeError)
import Foreign
import Foreign.C
import Tenon.Error
import Tenon.Internal.C
import Tenon.Types

data Scope

foreign import ccall unsafe tenon_grad_enabled :: IO CBool

foreign import ccall unsafe tenon_set_grad_enabled :: CBool -> IO ()

foreign import ccall unsafe tenon_scope_begin_autocast :: Word8 -> Ptr (Ptr Scope) -> Fallible

foreign import ccall unsafe tenon_scope_begin_strict :: CBool -> Ptr (Ptr Scope) -> Fallible

foreign import ccall safe tenon_scope_begin_stream :: Ptr Stream -> Ptr (Ptr Scope) -> Fallible

foreign import ccall safe tenon_scope_end :: Ptr Scope -> Fallible

-- 'runInBoundThread' alone would hold back 'killThread' and @timeout@ until the action had ended.
inBoundThread :: IO a -> IO a
inBoundThread action
  | not rtsSupportsBoundThreads =
    throwIO (TenonError NotImplementedError "scopes such as noGrad need a program linked with -threaded")
  | otherwise = isCurrentThreadBound >>= \bound -> if bound then action else mask (\restore -> moved restore)
  where
    moved restore = do
      started <- newEmptyMVar
      ended <- newEmptyMVar
      _ <- forkIO . runInBoundThread . mask_ $ do
        myThreadId >>= putMVar started
        try (restore action) >>= putMVar ended
      let passOn interruption = do
            _ <- uninterruptibleMask_ $ do
              readMVar started >>= (`throwTo` interruption)
              readMVar ended
            throwIO (interruption :: SomeException)
      (readMVar ended `catch` passOn) >>= either (\thrown -> throwIO (thrown :: SomeException)) pure

withGradMode :: Bool -> IO a -> IO a
withGradMode enabled action =
  inBoundThread . bracket tenon_grad_enabled tenon_set_grad_enabled $ \_ ->
    tenon_set_grad_enabled (fromBool enabled) >> action

-- | Runs an action without recording history for gradients.
noGrad :: IO a -> IO a
noGrad = withGradMode False

enableGrad :: IO a -> IO a
enableGrad = withGradMode True

isGradEnabled :: IO Bool
isGradEnabled = toBool <$> tenon_grad_enabled

scoped :: (Ptr (Ptr Scope) -> Fallible) -> IO a -> IO a
scoped begin = inBoundThread . bracket (checked begin) (check . tenon_scope_end) . const

-- | Mixed precision in 'BFloat16' or 'Float16'. 'Nothing' turns it off.
withAutocast :: Maybe DType -> IO a -> IO a
withAutocast = scoped . tenon_scope_begin_autocast . maybe noDType dtypeCode

-- | While strict, work that a device would hand to the host is an error.
withStrict :: Bool -> IO a -> IO a
withStrict = scoped . tenon_scope_begin_strict . fromBool

withStream :: Stream -> IO a -> IO a
withStream (Stream stream) action =
  withForeignPtr stream $ \it -> scoped (tenon_scope_begin_stream it) action
