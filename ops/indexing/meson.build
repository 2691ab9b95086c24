library_sources += files('scatter_gradients.cpp', 'segments.cpp', 'selection.cpp')
operator_files += files(
  'advanced_indexing.cpp',
  'embedding_bag.cpp',
  'flat_indexing.cpp',
  'embedding_gradients.cpp',
  'gathering.cpp',
  'masking.cpp',
  'scattering.cpp',
  'slice_writing.cpp',
)
