operator_files += files(
  'assembling.cpp',
  'concatenation.cpp',
  'padding.cpp',
  'rearranging.cpp',
  'repetition.cpp',
)
