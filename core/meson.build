library_includes += include_directories('include')
install_subdir('include/tenon', install_dir: get_option('includedir'))
library_deps += dependency('spdlog', version: '>=1.15')

# The catalogue's generator is built from these too.
core_basics = files('dtype.cpp', 'error.cpp', 'layout.cpp', 'printable.cpp', 'thread_state.cpp')

library_sources += core_basics + files(
  'caching_allocator.cpp',
  'device.cpp',
  'event.cpp',
  'fork_safe_lock.cpp',
  'generator.cpp',
  'host_memory.cpp',
  'log.cpp',
  'pinned_memory.cpp',
  'pool.cpp',
  'scalar.cpp',
  'storage.cpp',
  'stream.cpp',
  'tensor.cpp',
  'thread_count.cpp',
)
