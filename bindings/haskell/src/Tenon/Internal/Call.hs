-- | Calls of operators, which let other threads run if they may be long.
module Tenon.Internal.Call (Operator (operatorName), lookUp, callOperator, longCall, repeatable) where

import Foreign
import Foreign.C
import Tenon.Error
import Tenon.Internal.C
import Tenon.Internal.Collector
import Tenon.Internal.Marshal
import Tenon.Types

data Operator = Operator {handle :: !(Ptr Operator), resultCount :: !Int, operatorName :: String}

type Call = Ptr Operator -> Ptr CValue -> Int -> Ptr CValue -> Int -> Fallible

foreign import ccall unsafe tenon_operator_find :: CString -> Ptr (Ptr Operator) -> Fallible

foreign import ccall unsafe tenon_operator_result_count :: Ptr Operator -> IO Int

foreign import ccall unsafe tenon_call_may_be_long :: Ptr CValue -> Int -> IO CBool

foreign import ccall unsafe tenon_count_writes :: Ptr CValue -> Int -> IO Word64

-- An unsafe call is about 100 ns cheaper, but holds up its capability and any collection.
foreign import ccall unsafe "tenon_operator_call" unsafeCall :: Call

foreign import ccall safe "tenon_operator_call" safeCall :: Call

lookUp :: String -> IO Operator
lookUp name = do
  found <- withText name (checked . tenon_operator_find)
  count <- tenon_operator_result_count found
  pure (Operator found count name)

-- | The arguments come last first.
callOperator :: Operator -> [Value] -> IO [Value]
callOperator op reversed = withFrame reversed (resultCount op) $ \frame place -> do
  let through call = call (handle op) (arguments frame) (argumentCount frame) (results frame) (resultCount op)
      {-# INLINE through #-}
  long <- toBool <$> tenon_call_may_be_long (arguments frame) (argumentCount frame)
  if long
    then longCall (tensorsIn reversed) (repeatable frame (through safeCall)) place
    else repeatable frame (through unsafeCall) place

-- | Runs a safe foreign call that uses these tensors, and may allocate more than it returns.
longCall :: [Tensor] -> Fallible -> Fallible
longCall tensors action place = withTensors tensors (const (action place)) <* reviewMemory

-- | For a call that changes nothing but its arguments, and so can be repeated until it has.
repeatable :: Frame -> Fallible -> Fallible
repeatable frame action place = do
  before <- writes
  retrying ((== before) <$> writes) action place
  where
    writes = tenon_count_writes (arguments frame) (argumentCount frame)
{-# INLINE repeatable #-}
