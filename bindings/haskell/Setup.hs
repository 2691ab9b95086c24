-- Writes the operators' modules from `tenon ops --json` before the library is compiled.
import Control.Monad (forM_)
import qualified Data.Text as Text
import Distribution.Simple
import Distribution.Simple.BuildPaths (autogenComponentModulesDir)
import Distribution.Simple.LocalBuildInfo (LocalBuildInfo, withLibLBI)
import Distribution.Simple.Utils (rewriteFileEx)
import Distribution.Types.PackageDescription (PackageDescription)
import Distribution.Verbosity (silent)
import Generator.Catalogue (parseCatalogue)
import Generator.Modules (modules)
import System.Directory (createDirectoryIfMissing)
import System.FilePath (takeDirectory, (</>))
import System.Process (readProcess)

main :: IO ()
main =
  defaultMainWithHooks
    simpleUserHooks
      { buildHook = generating buildHook,
        replHook = generating' replHook,
        haddockHook = generating haddockHook
      }
  where
    generating hook package build hooks flags =
      generate package build >> hook simpleUserHooks package build hooks flags
    generating' hook package build hooks flags arguments =
      generate package build >> hook simpleUserHooks package build hooks flags arguments

generate :: PackageDescription -> LocalBuildInfo -> IO ()
generate package build = withLibLBI package build $ \_ library -> do
  -- On `meta` it runs no samples.
  json <- readProcess "tenon" ["ops", "aten::*", "--json", "--device", "meta"] ""
  files <- either fail pure (parseCatalogue (Text.pack json) >>= modules)
  forM_ files $ \(name, source) -> do
    let path = autogenComponentModulesDir build library </> name
    createDirectoryIfMissing True (takeDirectory path)
    rewriteFileEx silent path source
