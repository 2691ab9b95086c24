-- | Backward passes. @requiresGrad_@, an operator, makes a leaf.
module Tenon.Autograd
  ( GradOptions (..),
    gradOptions,
    backward,
    backward',
    grad,
    grad',
    gradOf,
    setGrad,
  )
where

import Control.Exception (mask_, throwIO)
import Control.Monad (unless)
import Data.Maybe (fromMaybe)
import Foreign
import Tenon.Error
import Tenon.Internal.C
import Tenon.Internal.Collector
import Tenon.Types

type Tensors = Ptr (Ptr Tensor)

foreign import ccall safe tenon_backward :: Tensors -> Tensors -> Int -> Int32 -> Fallible

foreign import ccall safe
  tenon_grad :: Tensors -> Tensors -> Int -> Tensors -> Int -> Int32 -> Tensors -> Fallible

foreign import ccall unsafe tenon_tensor_grad :: Ptr Tensor -> Ptr (Ptr Tensor) -> Fallible

foreign import ccall unsafe tenon_tensor_set_grad :: Ptr Tensor -> Ptr Tensor -> Fallible

data GradOptions = GradOptions
  { -- | None, or one for each output. 'Nothing' stands for 1, where the output has one element.
    gradOutputs :: [Maybe Tensor],
    -- | Keep the saved tensors for another pass.
    retainGraph :: Bool,
    -- | Also record the pass, so that its gradients can be differentiated.
    createGraph :: Bool,
    -- | An input that no output depends on gets an undefined tensor, and not an error.
    allowUnused :: Bool
  }

gradOptions :: GradOptions
gradOptions = GradOptions [] False False False

withArrayOf :: [Tensor] -> (Tensors -> IO a) -> IO a
withArrayOf tensors use = withTensors tensors (`withArray` use)

-- A pass frees its graph as it goes, so it can't be repeated after running out of memory.
pass :: GradOptions -> [Tensor] -> (Tensors -> Tensors -> Int32 -> Fallible) -> IO ()
pass (GradOptions given retain create unused) outputs action = do
  unless (null given || length given == length outputs) . throwIO . TenonError ValueError $
    "there are " ++ show (length outputs) ++ " outputs, but " ++ show (length given) ++ " gradOutputs"
  let seeds = zipWith const (map (fromMaybe undefinedTensor) given ++ repeat undefinedTensor) outputs
      flags = sum [flag | (True, flag) <- [(retain, retainGraphFlag), (create, createGraphFlag), (unused, allowUnusedFlag)]]
  withArrayOf outputs $ \outputs' -> withArrayOf seeds $ \seeds' ->
    check (retrying (pure False) (action outputs' seeds' flags))
  reviewMemory

-- | Adds to the kept gradient of each leaf that the tensor, of one element, depends on.
backward :: Tensor -> IO ()
backward output = backward' [output] gradOptions

backward' :: [Tensor] -> GradOptions -> IO ()
backward' outputs options =
  pass options outputs $ \outputs' seeds -> tenon_backward outputs' seeds (length outputs)

-- | The gradient of a tensor of one element for each input. It keeps none.
grad :: Tensor -> [Tensor] -> IO [Tensor]
grad output inputs = grad' [output] inputs gradOptions

grad' :: [Tensor] -> [Tensor] -> GradOptions -> IO [Tensor]
grad' outputs inputs options =
  withArrayOf inputs $ \inputs' -> allocaArray count $ \gradients -> mask_ $ do
    pass options outputs $ \outputs' seeds flags ->
      tenon_grad outputs' seeds (length outputs) inputs' count flags gradients
    peekArray count gradients >>= mapM adoptTensor
  where
    count = length inputs

-- | A leaf's kept gradient, or any tensor's after @retainGrad@.
gradOf :: Tensor -> IO (Maybe Tensor)
gradOf tensor = withTensor tensor $ \it ->
  mask_ (checked (tenon_tensor_grad it) >>= maybePeek adoptTensor)

setGrad :: Tensor -> Maybe Tensor -> IO ()
setGrad tensor gradient =
  withTensor tensor $ \it -> maybeWith withTensor gradient (check . tenon_tensor_set_grad it)
