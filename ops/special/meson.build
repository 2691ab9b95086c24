operator_files += files(
  'bessel.cpp',
  'modified_bessel.cpp',
  'normal_integrals.cpp',
  'orthogonal_polynomials.cpp',
  'polygamma.cpp',
)
