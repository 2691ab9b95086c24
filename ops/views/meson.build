operator_files += files(
  'assertions.cpp',
  'conjugation.cpp',
  'metadata.cpp',
  'reshaping.cpp',
  'resizing.cpp',
  'slicing.cpp',
  'striding.cpp',
  'view_gradients.cpp',
)
