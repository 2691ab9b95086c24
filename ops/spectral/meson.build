operator_files += files(
  'fourier.cpp',
  'fourier_functions.cpp',
  'short_time.cpp',
  'tapers.cpp',
)
library_sources += files('row_transform.cpp')
