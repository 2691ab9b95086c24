{-# LANGUAGE OverloadedLabels #-}

-- Loads a plugin, then runs the digits model and trains a small network on its device.
-- Usage: Digits examples/digits [PLUGIN.so]
import Control.Monad (replicateM_)
import System.Environment (getArgs)
import Tenon (Option ((:=)), Tensor)
import qualified Tenon as T
import Text.Printf (printf)

percentRight :: Tensor -> Tensor -> IO Double
percentRight labels scores = do
  right <- T.argmax' scores [#dim := 1] >>= T.eq labels
  (* 100) <$> (T.mean' right [#dtype := T.Float32] >>= T.toElement)

network :: [Tensor] -> Tensor -> IO Tensor
network weights images = do
  [w1, b1, w2, b2] <- pure weights
  pixels <- T.reshape images [-1, 64] >>= (`T.divScalar` 16)
  hidden <- T.linear' pixels w1 [#bias := b1] >>= T.relu
  T.linear' hidden w2 [#bias := b2]

train :: [Tensor] -> Tensor -> Tensor -> IO ()
train weights images labels = replicateM_ 60 $ do
  scores <- network weights images
  loss <- T.crossEntropyLoss scores labels
  gradients <- T.grad loss weights
  T.noGrad (T._foreachSubList_' weights gradients [#alpha := 0.7])

main :: IO ()
main = do
  folder : plugins <- getArgs
  device <- head . (++ [T.cpu]) . concat <$> mapM T.loadPlugin plugins
  T.deviceName device >>= printf "On %s:\n"
  let load name = T.loadTensors (folder ++ "/" ++ name) >>= mapM (onDevice . snd)
      onDevice x = T.toDtypeLayout' x [#device := device]
      newWeight sizes = T.randn' sizes [#device := device] >>= (`T.mulScalar_` 0.1) >>= T.requiresGrad_
  [images] <- load "images.npy"
  [labels] <- load "labels.npy"

  model <- T.loadModel (folder ++ "/digits.pt2") device >>= T.newInstance
  [scores] <- T.runInstance model [images]
  percentRight labels scores >>= printf "the exported model gets %.1f%% right\n"

  [examples, answers] <- load "training.safetensors"
  T.manualSeed 0
  weights <- mapM newWeight [[32, 64], [32], [10, 32], [10]]
  examples' <- T.toDtype examples T.Float32
  T.toDtype answers T.Int64 >>= train weights examples'
  network weights images >>= percentRight labels >>= printf "the network trained here gets %.1f%% right\n"
