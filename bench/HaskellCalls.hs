-- The calls of c_calls.cpp, with the collections that they cause. Prints "NAME NS" for each.
import Control.Monad (forM_, replicateM, replicateM_)
import System.CPUTime (getCPUTime)
import qualified Tenon as T
import Text.Printf (printf)

nanoseconds :: IO T.Tensor -> IO Double
nanoseconds call = do
  start <- getCPUTime
  replicateM_ calls call
  end <- getCPUTime
  pure (fromInteger (end - start) / 1000 / fromIntegral calls)
  where
    calls = 20000

main :: IO ()
main = do
  [a, b, flat] <- replicateM 3 (T.arange 16.0)
  square <- T.view flat [4, 4]
  forM_
    [ ("add", T.add a b),
      ("add_", T.add_ a b),
      ("view", T.view a [4, 4]),
      ("empty", T.empty [4, 4]),
      ("sum", T.sum a),
      ("mm", T.mm square square),
      ("cat", T.cat [a, b])
    ]
    $ \(name, call) -> replicateM 10 (nanoseconds call) >>= printf "%s %.1f\n" name . minimum
