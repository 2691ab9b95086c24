library_sources += files('pointwise.cpp', 'promotion.cpp')
operator_files += files(
  'activation_gradients.cpp',
  'activations.cpp',
  'arithmetic.cpp',
  'binary_floats.cpp',
  'comparisons.cpp',
  'complex_numbers.cpp',
  'division.cpp',
  'dtype_queries.cpp',
  'gamma.cpp',
  'gated_linear_unit.cpp',
  'logic.cpp',
  'powers.cpp',
  'rounding.cpp',
  'selection.cpp',
  'trigonometry.cpp',
)
