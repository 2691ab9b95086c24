-- | Models saved by @torch.export.save@, and files of tensors.
module Tenon.Model
  ( Model,
    modelInputs,
    modelOutputs,
    Port (..),
    loadModel,
    loadModelNamed,
    Instance,
    newInstance,
    runInstance,
    callInstance,
    resetInstance,
    loadTensors,
    saveSafetensors,
  )
where

import Control.Concurrent.MVar
import Control.Exception (bracket, throwIO)
import Control.Monad (forM)
import Foreign
import Foreign.C
import Tenon.Error
import Tenon.Internal.C
import Tenon.Internal.Call
import Tenon.Internal.Collector
import Tenon.Internal.Marshal
import Tenon.Signature (findOperator)
import Tenon.Types

foreign import ccall safe tenon_model_load :: CString -> Device -> CString -> Ptr (Ptr Model) -> Fallible

foreign import ccall safe tenon_model_release :: Ptr Model -> IO ()

foreign import ccall unsafe tenon_model_describe :: Ptr Model -> Ptr CModelInfo -> Fallible

foreign import ccall safe tenon_instance_create :: Ptr Model -> Ptr (Ptr Instance) -> Fallible

foreign import ccall safe tenon_instance_release :: Ptr Instance -> IO ()

foreign import ccall safe
  tenon_instance_call :: Ptr Instance -> Ptr CValue -> Ptr CString -> Int -> Ptr CValue -> Int -> Fallible

foreign import ccall safe tenon_instance_reset :: Ptr Instance -> Fallible

foreign import ccall safe tenon_load_tensors :: CString -> Ptr (Ptr CNamedTensors) -> Fallible

foreign import ccall unsafe tenon_named_tensors_release :: Ptr CNamedTensors -> IO ()

foreign import ccall safe
  tenon_save_safetensors :: CString -> Ptr CString -> Ptr (Ptr Tensor) -> Int -> Fallible

-- | The graph and the weights, which any number of threads and instances may share.
data Model = Model {handle :: ForeignPtr Model, inputs, outputs :: [Port], hasState :: Bool}

modelInputs, modelOutputs :: Model -> [Port]
modelInputs = inputs
modelOutputs = outputs

data Port = Port
  { portName :: String,
    -- | @float32[s77, 4]@ or @int@; for a frozen input, its value.
    portType :: String,
    -- | Whether it is an input that the export fixed, which can be left out.
    portFrozen :: Bool
  }
  deriving (Eq, Show)

-- | A model with its own state. Threads that share one take turns.
data Instance = Instance Model (MVar (ForeignPtr Instance))

loadModel :: FilePath -> Device -> IO Model
loadModel path device = loadModelNamed path device ""

-- | One of several models in a file.
loadModelNamed :: FilePath -> Device -> String -> IO Model
loadModelNamed path device name = do
  watchDevice device
  loaded <- withPath path $ \path' ->
    withText name (adoptHandle tenon_model_release . tenon_model_load path' device)
  (inputs', outputs', stateCount) <-
    withForeignPtr loaded $ \it -> withModelInfo port (check . tenon_model_describe it)
  pure (Model loaded inputs' outputs' (stateCount > 0))
  where
    port name' type' frozen = Port <$> peekText name' <*> peekText type' <*> pure frozen

newInstance :: Model -> IO Instance
newInstance model = do
  made <- withForeignPtr (handle model) (adoptHandle tenon_instance_release . tenon_instance_create)
  Instance model <$> newMVar made

withInstance :: Instance -> (Ptr Instance -> IO a) -> IO a
withInstance (Instance _ lock) use = withMVar lock (`withForeignPtr` use)

-- | Takes inputs by position and then by name, and keeps the outputs' kinds.
callInstance :: Instance -> [Value] -> [(String, Value)] -> IO [Value]
callInstance it@(Instance model _) positional named =
  withMany withText (map fst named) $ \names ->
    withArray ((nullPtr <$ positional) ++ names) $ \names' ->
      withInstance it $ \native -> withFrame (reverse values) count $ \frame ->
        longCall (tensorsIn values) . attempt frame $
          tenon_instance_call native (arguments frame) names' (argumentCount frame) (results frame) count
  where
    values = positional ++ map snd named
    count = length (outputs model)
    attempt frame = if hasState model then retrying (pure False) else repeatable frame

-- | An output that is a number comes as a tensor of rank 0, and None as an undefined tensor.
runInstance :: Instance -> [Tensor] -> IO [Tensor]
runInstance it tensors = callInstance it (map TensorValue tensors) [] >>= mapM asTensor
  where
    asTensor (TensorValue tensor) = pure tensor
    asTensor None = pure undefinedTensor
    asTensor (ScalarValue number) = findOperator "aten::scalar_tensor" >>= \make -> make number (widest number)
    asTensor _ = throwIO (TenonError TypeError "an output is neither a tensor nor a number: use callInstance")
    widest (BoolScalar _) = Bool
    widest (IntScalar _) = Int64
    widest (FloatScalar _) = Float64
    widest (ComplexScalar _) = Complex128

-- | Puts the state back as it is in the file.
resetInstance :: Instance -> IO ()
resetInstance it = withInstance it (check . retrying (pure True) . tenon_instance_reset)

-- | Reads a safetensors file, or a @.npy@ file, whose one tensor has an empty name.
loadTensors :: FilePath -> IO [(String, Tensor)]
loadTensors path = bracket load tenon_named_tensors_release $ \loaded -> do
  items <- peekNamedTensors loaded
  forM items $ \(name, tensor) -> (,) <$> peekText name <*> shareTensor tensor
  where
    load = withPath path $ \path' -> checked (retrying (pure True) . tenon_load_tensors path')

-- | If this fails, a file at the path is left as it was.
saveSafetensors :: FilePath -> [(String, Tensor)] -> IO ()
saveSafetensors path named =
  withPath path $ \path' -> withMany withText (map fst named) $ \names ->
    withArrayLen names $ \count names' -> withTensors (map snd named) $ \tensors ->
      withArray tensors $ \tensors' -> check (tenon_save_safetensors path' names' tensors' count)
