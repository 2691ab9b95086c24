operator_files += files(
  'conjugation.cpp',
  'metadata.cpp',
  'reshaping.cpp',
  'slicing.cpp',
  'striding.cpp',
  'view_gradients.cpp',
)
