operator_files += files(
  'batch_norm.cpp',
  'layer_norm.cpp',
  'norm_gradients.cpp',
  'softmax.cpp',
  'split_batch_norm.cpp',
  'weight_norm.cpp',
)
library_sources += files('interleaved_groups.cpp')
