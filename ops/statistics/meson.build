operator_files += files(
  'calculus.cpp',
  'covariance.cpp',
  'histograms.cpp',
  'quantiles.cpp',
  'segments.cpp',
  'unique.cpp',
)
