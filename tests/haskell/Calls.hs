{-# LANGUAGE OverloadedLabels #-}

-- Every kind of argument, result and error.
module Calls (arguments, results, hostData, errors, plugins, models, gradients) where

import Check
import Control.Monad (replicateM)
import Data.Complex (Complex ((:+)))
import Tenon (ErrorKind (..), Option ((:=)))
import qualified Tenon as T

arguments, results, hostData, errors, gradients :: IO ()
arguments = do
  x <- T.arange 4.0
  T.add x x `holds` [0, 2, 4, 6]
  T.add' x x [#alpha := 2] `holds` [0, 3, 6, 9]
  T.clamp' x [#max := 1.5] `holds` [0, 1, 1.5, 1.5]
  T.slice' x [#step := 2, #start := 1] `holds` [1, 3]
  T.logit' x [#eps := 0.5] `holds` [0, 0, 0, 0]
  T.divScalarMode x 2 (Just "floor") `holds` [0, 0, 1, 1]
  T.divScalarMode x 2 Nothing `holds` [0, 0.5, 1, 1.5]
  T.cat [x, x] `holds` [0, 1, 2, 3, 0, 1, 2, 3]
  grid <- T.view x [1, 2, 2]
  T.sumDimIntList grid (Just [0, 1]) `holds` [2, 4]
  T.upsampleNearest1dVec grid Nothing (Just [2]) `holds` [0, 0, 1, 1, 2, 2, 3, 3]
  one <- T.fromList [1] [1 :: Int]
  T.index grid [Nothing, Just one] `holds` [2, 3]
  (last <$> T._foreachAddScalarList [x, x] [1, 0.5]) `holds` [0.5, 1.5, 2.5, 3.5]
  named <- T.rename x (Just ["rows"])
  T.sumDimDimnameList named ["rows"] `holds` [6]
  out <- T.empty [0]
  (T.addOut x x out >> pure out) `holds` [0, 2, 4, 6]
  (T.addOut' x x out [#alpha := -1] >> pure out) `holds` [0, 0, 0, 0]
  T.setSourceStorageStorageOffset_ out x 1 [2] `holds` [1, 2]
  blank <- T.empty' [1, 2, 3, 4] [#dtype := T.Int16, #layout := T.Strided, #device := T.meta, #memoryFormat := T.ChannelsLast]
  ((,,) <$> T.dtype blank <*> T.device blank <*> T.strides blank) `gives` (T.Int16, T.meta, [24, 1, 8, 2])
  [a, b] <- replicateM 2 (T.newGenerator 7 >>= T.randGenerator [4] . Just)
  T.equal a b `gives` True
results = do
  x <- T.arange 4.0
  (snd <$> T.sort' x [#descending := True]) `holds` [3, 2, 1, 0]
  (T.split x 3 >>= mapM T.shape) `gives` [[3], [1]]
  T.size x 0 `gives` 4
  T.promoteTypes T.Int8 T.UInt8 `gives` T.Int16
  let scalars = [T.BoolScalar True, T.IntScalar (2 ^ 62 + 1), 0.5, T.ComplexScalar (1 :+ 2)]
  mapM (\number -> T.full [] number >>= T.item) scalars `gives` scalars
  (T.ones [] >>= T._assertAsync) `gives` ()
  one <- T.ones [1]
  (absent, _, bias) <- T.nativeLayerNormBackward x x [4] one one (Just x) (Just x) [False, False, True]
  T.isDefined absent `is` False
  pure bias `holds` [0, 1, 2, 3]
  fails TypeError "'self'" (T.relu absent)
  [T.TensorValue total] <- T.call "aten::sum" [T.TensorValue x, T.Default]
  pure total `holds` [6]
hostData = do
  (T.fromList [2] [True, False] >>= T.toList) `gives` [True, False]
  (T.fromList [1] [1 :+ 2 :: Complex Float] >>= T.toList) `gives` [1 :+ 2 :: Complex Double]
  x <- T.fromList [2, 2] [1, 2, 3, 4 :: Float]
  (T.t x >>= T.toBytes >>= T.fromBytes T.Float32 [4]) `holds` [1, 3, 2, 4]
  shared <- T.toDLPack x >>= T.fromDLPack
  (T.neg_ shared >> pure x) `holds` [-1, -2, -3, -4]
  (elem '4' <$> T.render x) `gives` True
  fails ValueError "[2,2]" (T.toElement x :: IO Float)
  fails ValueError "" (T.fromList [3] [1 :: Float])
errors = do
  x <- T.arange 4.0
  fails ValueError "aten::mm" (T.mm x x)
  fails IndexError "aten::select" (T.select x 0 4)
  fails OutOfMemoryError "cpu" (T.empty [2 ^ 58])
  fails PluginError "libtenon_x.so" (T.loadPlugin "/absent/libtenon_x.so")
  fails FileError "absent" (T.loadTensors "/absent/x.npy")
  fails ValueError "NUL" (T.findDevice "cpu\0")
  fails ValueError "aten::na\239ve" (T.call "aten::na\239ve" [])
  relu <- T.findOperator "aten::relu"
  fails TypeError "results" (relu x :: IO Int)
gradients = do
  x <- T.arange 3.0 >>= T.requiresGrad_
  let cubes = T.powTensorScalar x 3 >>= T.sum
  cubes >>= T.backward
  (T.gradOf x >>= mapM T.toList) `gives` Just [0, 3, 12 :: Double]
  (T.setGrad x Nothing >> null <$> T.gradOf x) `gives` True
  [slope] <- cubes >>= \y -> T.grad' [y] [x] T.gradOptions {T.createGraph = True}
  (T.sum slope >>= \y -> head <$> T.grad y [x]) `holds` [0, 6, 12]
  (T.noGrad cubes >>= T.requiresGrad) `gives` False
  square <- T.ones [2, 2]
  (T.withAutocast (Just T.BFloat16) (T.mm square square) >>= T.dtype) `gives` T.BFloat16

plugins :: FilePath -> IO ()
plugins path = do
  mock : _ <- T.loadPlugin path
  x <- T.arange' 3.0 [#device := mock]
  scale <- T.findOperator "mock::scale"
  side <- T.newStream mock
  T.currentStream mock >>= T.waitStream side
  T.recordStream x side
  scaled <- T.withStream side (scale x (3 :: Double))
  (T.synchronizeStream side >> pure scaled) `holds` [0, 3, 6]
  T.unloadPlugin "mock"
  fails DeviceError "unloaded" (T.zeros' [1] [#device := mock])

models :: FilePath -> FilePath -> IO ()
models digits scratch = do
  model <- T.loadModel (digits ++ "/digits.pt2") T.cpu
  map T.portName (T.modelInputs model) `is` ["images"]
  it <- T.newInstance model
  [T.TensorValue scores] <- T.zeros [1, 8, 8] >>= \x -> T.callInstance it [] [("images", T.TensorValue x)]
  fails ValueError "'images' is float32[1, 8, 7]" (T.zeros [1, 8, 7] >>= T.runInstance it . pure)
  T.saveSafetensors (scratch ++ "/saved.safetensors") [("scores", scores)]
  [("scores", loaded)] <- T.loadTensors (scratch ++ "/saved.safetensors")
  T.equal loaded scores `gives` True
