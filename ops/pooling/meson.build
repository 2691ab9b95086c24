operator_files += files(
  'adaptive_pool.cpp',
  'affine_grid.cpp',
  'average_pool.cpp',
  'fractional_pool.cpp',
  'grid_sample.cpp',
  'max_pool.cpp',
  'unpool.cpp',
  'upsample.cpp',
)
library_sources += files(
  'grid_higher_order.cpp',
  'grid_sampling.cpp',
  'resampling.cpp',
  'routing.cpp',
  'taps.cpp',
  'window.cpp',
)
