operator_files += files(
  'assembling.cpp',
  'concatenation.cpp',
  'edge_padding.cpp',
  'padding.cpp',
  'rearranging.cpp',
  'repetition.cpp',
)
