-- | The C API's errors as exceptions, and its text as strings.
module Tenon.Error
  ( TenonError (..),
    ErrorKind (..),
    check,
    checked,
    raise,
    discardError,
    decodeText,
    peekText,
    takeText,
    withText,
    withPath,
    encodeText,
  )
where

import Control.Exception hiding (TypeError)
import Control.Monad (unless, when, (>=>))
import Data.ByteString (ByteString, packCString, useAsCString)
import qualified Data.Text as Text
import Data.Text.Encoding (decodeUtf8With, encodeUtf8)
import Data.Text.Encoding.Error (lenientDecode)
import Foreign
import Foreign.C
import qualified GHC.Foreign
import GHC.IO.Encoding (getFileSystemEncoding)
import Tenon.Internal.C

-- In the order of the C API's statuses.
data ErrorKind
  = ValueError
  | TypeError
  | IndexError
  | NotImplementedError
  | OutOfMemoryError
  | DeviceError
  | PluginError
  | FileError
  deriving (Eq, Show, Enum)

-- | What every function throws when it fails.
data TenonError = TenonError {errorKind :: ErrorKind, errorMessage :: String} deriving (Eq)

instance Show TenonError where
  show (TenonError kind message) = show kind ++ ": " ++ message

instance Exception TenonError

foreign import ccall unsafe tenon_error_message :: Ptr CError -> IO CString

foreign import ccall unsafe tenon_error_release :: Ptr CError -> IO ()

foreign import ccall unsafe tenon_text_release :: CString -> IO ()

discardError :: Ptr (Ptr CError) -> IO ()
discardError = peek >=> tenon_error_release

-- | Frees a failed call's error, and throws it.
raise :: Ptr (Ptr CError) -> Status -> IO a
raise place status = do
  message <- (peek place >>= tenon_error_message >>= peekText) `finally` discardError place
  throwIO (TenonError (toEnum (fromIntegral (status - FirstErrorStatus))) message)

check :: Fallible -> IO ()
check action = alloca $ \place -> mask_ $ do
  status <- action place
  unless (status == Ok) (raise place status)

-- | For a function that stores one result.
checked :: Storable a => (Ptr a -> Fallible) -> IO a
checked action = alloca $ \result -> check (action result) >> peek result

decodeText :: ByteString -> String
decodeText = Text.unpack . decodeUtf8With lenientDecode

encodeText :: String -> ByteString
encodeText = encodeUtf8 . Text.pack

peekText :: CString -> IO String
peekText = fmap decodeText . packCString

-- | For a function that stores text which the caller must free.
takeText :: (Ptr CString -> Fallible) -> IO String
takeText action = bracket (checked action) tenon_text_release peekText

withText :: String -> (CString -> IO a) -> IO a
withText text use = refuseNul text >> useAsCString (encodeText text) use

withPath :: FilePath -> (CString -> IO a) -> IO a
withPath path use = do
  refuseNul path
  encoding <- getFileSystemEncoding
  GHC.Foreign.withCString encoding path use

refuseNul :: String -> IO ()
refuseNul text =
  when ('\0' `elem` text) . throwIO . TenonError ValueError $
    "a name or path can't contain NUL, but got " ++ show text
