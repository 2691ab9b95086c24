{-# LANGUAGE OverloadedLabels #-}

-- Runs one case, and prints the peak memory in KiB. Usage: Cases NAME MOCK.so DIGITS SCRATCH
import Calls
import Check
import Control.Concurrent
import Control.Monad
import GHC.Stats (gcs, getRTSStats)
import System.Environment (getArgs)
import System.Mem (performMajorGC)
import System.Timeout (timeout)
import Tenon (Option ((:=)))
import qualified Tenon as T

-- 4 MB, with each page touched, which is far quicker than filling it.
large :: IO T.Tensor
large = T.empty [1000, 1000] >>= \x -> x <$ (T.select x 1 0 >>= T.zero_)

main :: IO ()
main = do
  [name, plugin, digits, scratch] <- getArgs
  case name of
    "arguments" -> arguments
    "results" -> results
    "host_data" -> hostData
    "errors" -> errors
    "gradients" -> gradients
    "plugins" -> plugins plugin
    "models" -> models digits scratch
    "dropped_tensors" -> replicateM_ 10000 large
    "dropped_after_growing_old" -> replicateM_ 50 (replicateM 20 large >>= mapM_ T.shape)
    "dropped_graphs" -> do
      weight <- T.ones [] >>= T.requiresGrad_
      replicateM_ 200 (T.ones [1000000] >>= T.mul weight >>= T.sum)
    "views_cause_few_collections" -> do
      x <- large
      replicateM_ 2000 (T.t x)
      ((< 50) . gcs <$> getRTSStats) `gives` True
    "retry_after_out_of_memory" -> do
      mock : _ <- T.loadPlugin plugin
      let onMock = T.empty' [1000000] [#device := mock]
      replicateM_ 20 onMock
      fails T.OutOfMemoryError "mock" (replicateM 20 onMock >>= mapM_ T.shape)
    "arguments_outlive_collections" -> do
      _ <- forkIO (forever (performMajorGC >> T.zeros [100000] >> threadDelay 100))
      replicateM_ 100 (T.ones [100000] >>= T.cat . replicate 10 >>= T.sum >>= \y -> pure y `holds` [1e6])
    "long_calls_let_threads_run" -> do
      mock : _ <- T.loadPlugin plugin
      x <- T.ones' [1] [#device := mock]
      ticks <- newMVar (0 :: Int)
      _ <- forkIO (forever (threadDelay 1000 >> modifyMVar_ ticks (pure . succ)))
      _ <- T.call "mock::stall" [T.TensorValue x, T.ScalarValue 500]
      before <- readMVar ticks
      T.item x `gives` 1.0
      ((> before + 5) <$> readMVar ticks) `gives` True
    "scopes_stay_with_their_thread" -> do
      seen <- newEmptyMVar
      let look = yield >> threadDelay 100 >> T.isGradEnabled
      forM_ [1 :: Int .. 8] $ \i ->
        forkIO ((if even i then T.noGrad else id) (replicateM 20 look) >>= putMVar seen . all (== odd i))
      replicateM_ 8 (takeMVar seen `gives` True)
      _ <- forkIO (timeout 1000 (T.noGrad (threadDelay 60000000)) >>= putMVar seen . null)
      takeMVar seen `gives` True
    "exit_during_a_call" -> do
      _ <- forkIO (forever (T.ones [4000000] >>= T.erf))
      threadDelay 50000
    _ -> error ("there is no case " ++ name)
  status <- readFile "/proc/self/status"
  sequence_ [putStrLn peak | "VmHWM:" : peak : _ <- map words (lines status)]
