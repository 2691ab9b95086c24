operator_files += files(
  'convolution.cpp',
  'named_convolutions.cpp',
  'patches.cpp',
)
library_sources += files('columns.cpp', 'passes.cpp')
