operator_files += files(
  'cholesky.cpp',
  'determinants.cpp',
  'eigenvalues.cpp',
  'ldl.cpp',
  'least_squares.cpp',
  'lu.cpp',
  'matrix_functions.cpp',
  'qr.cpp',
  'singular_values.cpp',
  'solves.cpp',
  'triangular_solves.cpp',
)
library_sources += files('batches.cpp')
