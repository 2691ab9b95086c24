-- | Plugins, devices and streams, and the process's settings.
module Tenon.Device
  ( cpu,
    meta,
    findDevice,
    deviceName,
    listDevices,
    loadPlugin,
    unloadPlugin,
    synchronize,
    MemoryUse (..),
    memoryUse,
    setCacheLimit,
    emptyCache,
    collectGarbage,
    newStream,
    currentStream,
    waitStream,
    synchronizeStream,
    threadCount,
    setThreadCount,
    manualSeed,
    newGenerator,
  )
where

import Foreign
import Foreign.C
import Tenon.Error
import Tenon.Internal.C
import Tenon.Internal.Collector
import Tenon.Internal.Marshal
import Tenon.Types

foreign import ccall safe tenon_device_find :: CString -> Ptr Int32 -> Fallible

foreign import ccall unsafe tenon_device_name :: Device -> Ptr CString -> Fallible

foreign import ccall safe tenon_list_devices :: Ptr CValue -> Fallible

foreign import ccall safe tenon_load_plugin :: CString -> Ptr CValue -> Fallible

foreign import ccall safe tenon_unload_plugin :: CString -> Fallible

foreign import ccall safe tenon_synchronize :: Device -> Fallible

foreign import ccall unsafe tenon_memory_use :: Device -> Ptr Int -> Ptr Int -> Fallible

foreign import ccall safe tenon_set_cache_limit :: Device -> Int -> Fallible

foreign import ccall safe tenon_empty_cache :: Device -> Fallible

foreign import ccall safe tenon_stream_create :: Device -> Ptr (Ptr Stream) -> Fallible

foreign import ccall safe tenon_stream_current :: Device -> Ptr (Ptr Stream) -> Fallible

foreign import ccall safe tenon_stream_wait :: Ptr Stream -> Ptr Stream -> Fallible

foreign import ccall safe tenon_stream_synchronize :: Ptr Stream -> Fallible

foreign import ccall safe tenon_stream_release :: Ptr Stream -> IO ()

foreign import ccall unsafe tenon_thread_count :: IO Int32

foreign import ccall unsafe tenon_set_thread_count :: Int32 -> Fallible

-- | Seeds the process's generator, which operators use when they are given none.
foreign import ccall unsafe "tenon_manual_seed" manualSeed :: Word64 -> IO ()

foreign import ccall unsafe tenon_generator_create :: Word64 -> Ptr (Ptr Generator) -> Fallible

foreign import ccall unsafe tenon_generator_release :: Ptr Generator -> IO ()

-- | @"cpu"@, @"acme"@ or @"acme:1"@. Naming a device opens its plugin.
findDevice :: String -> IO Device
findDevice name = Device <$> withText name (checked . tenon_device_find)

deviceName :: Device -> IO String
deviceName = takeText . tenon_device_name

devicesFrom :: (Ptr CValue -> Fallible) -> IO [Device]
devicesFrom action = do
  given <- withFrame [] 1 (action . results)
  pure [it | ListValue items <- given, DeviceValue it <- items]

-- | Those of every plugin that is loaded or can be found.
listDevices :: IO [Device]
listDevices = devicesFrom tenon_list_devices

-- | Gives the devices that the plugin provides.
loadPlugin :: FilePath -> IO [Device]
loadPlugin path = withPath path (devicesFrom . tenon_load_plugin)

-- | It fails if anything of the plugin's is still reachable. No other thread may be in a call.
unloadPlugin :: String -> IO ()
unloadPlugin name = collectGarbage >> withText name (check . tenon_unload_plugin)

-- | Waits for the current stream's work so far, and throws the first error in it.
synchronize :: Device -> IO ()
synchronize = check . tenon_synchronize

-- | What tensors hold, and what is kept for reuse. On 'cpu', blocks of up to 4 KiB aren't counted.
data MemoryUse = MemoryUse {liveBytes, cachedBytes :: Int} deriving (Eq, Show)

memoryUse :: Device -> IO MemoryUse
memoryUse it = alloca $ \live -> do
  cached <- checked (tenon_memory_use it live)
  (`MemoryUse` cached) <$> peek live

setCacheLimit :: Device -> Int -> IO ()
setCacheLimit it = check . tenon_set_cache_limit it

emptyCache :: Device -> IO ()
emptyCache = check . tenon_empty_cache

newStream, currentStream :: Device -> IO Stream
newStream = fmap Stream . adoptHandle tenon_stream_release . tenon_stream_create
currentStream = fmap Stream . adoptHandle tenon_stream_release . tenon_stream_current

-- | Makes the first stream's later work wait for the second's work so far.
waitStream :: Stream -> Stream -> IO ()
waitStream (Stream waiting) (Stream other) =
  withForeignPtr waiting $ \it -> withForeignPtr other (check . tenon_stream_wait it)

synchronizeStream :: Stream -> IO ()
synchronizeStream (Stream stream) = withForeignPtr stream (check . tenon_stream_synchronize)

-- | How many host threads one operator may use.
threadCount :: IO Int
threadCount = fromIntegral <$> tenon_thread_count

setThreadCount :: Int -> IO ()
setThreadCount = check . tenon_set_thread_count . fromIntegral . max (-limit) . min limit
  where
    limit = fromIntegral (maxBound :: Int32)

-- | From a seed.
newGenerator :: Word64 -> IO Generator
newGenerator = fmap Generator . adoptHandle tenon_generator_release . tenon_generator_create
