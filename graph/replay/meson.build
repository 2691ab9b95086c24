library_sources += files(
  'capture.cpp',
  'capture_cache.cpp',
  'compile.cpp',
  'fuse.cpp',
  'graph.cpp',
  'index_map.cpp',
  'layouts.cpp',
  'memory_plan.cpp',
  'merge.cpp',
  'padding.cpp',
  'recording.cpp',
  'simplify.cpp',
)
