operator_files += files(
  'distances.cpp',
  'equality.cpp',
  'extremes.cpp',
  'matrix_norms.cpp',
  'scans.cpp',
  'spreads.cpp',
  'sums.cpp',
  'vector_norms.cpp',
)
library_sources += files('recurrence.cpp', 'reduction.cpp')
