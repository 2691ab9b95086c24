-- | Tensors with PyTorch's operator set. Many names are the Prelude's too, so import it qualified.
--
-- > import Tenon (Option ((:=)))
-- > import qualified Tenon as T
module Tenon
  ( -- * Values
    Tensor,
    Scalar (..),
    DType (..),
    Layout (..),
    MemoryFormat (..),
    Device,
    Generator,
    Stream,
    Value (..),
    module Tenon.Host,

    -- * Errors
    TenonError (..),
    ErrorKind (..),

    -- * Options, and calls by name
    module Tenon.Signature,

    -- * Gradients and scopes
    module Tenon.Autograd,
    module Tenon.Scope,

    -- * Devices
    module Tenon.Device,

    -- * Models and files
    module Tenon.Model,

    -- * Operators
    module Tenon.Operators,
  )
where

import Tenon.Autograd
import Tenon.Device
import Tenon.Error
import Tenon.Host
import Tenon.Model
import Tenon.Operators
import Tenon.Scope
import Tenon.Signature hiding (catalogued)
import Tenon.Types
import Prelude ()
