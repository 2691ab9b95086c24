module Check (is, gives, holds, fails) where

import Control.Exception (try)
import Control.Monad (unless)
import Data.List (isInfixOf)
import GHC.Stack (HasCallStack)
import qualified Tenon as T

infix 1 `is`, `gives`, `holds`

is :: (HasCallStack, Eq a, Show a) => a -> a -> IO ()
is actual expected = unless (actual == expected) (error (show actual ++ " isn't " ++ show expected))

gives :: (HasCallStack, Eq a, Show a) => IO a -> a -> IO ()
gives action expected = action >>= (`is` expected)

holds :: HasCallStack => IO T.Tensor -> [Double] -> IO ()
holds action expected = (action >>= T.toList) `gives` expected

fails :: HasCallStack => T.ErrorKind -> String -> IO a -> IO ()
fails kind part action = try action >>= either judge (const (error "nothing was thrown"))
  where
    judge thrown = unless (T.errorKind thrown == kind && part `isInfixOf` show thrown) (error (show thrown))
