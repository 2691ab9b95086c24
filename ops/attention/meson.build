operator_files += files(
  'attention.cpp',
  'attention_gradients.cpp',
  'multi_head.cpp',
)
library_sources += files('blocks.cpp')
