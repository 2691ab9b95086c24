library_sources += files(
  'literals.cpp',
  'operators.cpp',
  'printing.cpp',
  'subscripts.cpp',
  'tensor_members.cpp',
)
