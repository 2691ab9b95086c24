operator_files += files(
  'calculus.cpp',
  'covariance.cpp',
  'histograms.cpp',
  'order_statistics.cpp',
  'quantiles.cpp',
  'segments.cpp',
  'unique.cpp',
)
