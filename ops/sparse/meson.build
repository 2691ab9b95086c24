library_sources += files(
  'arithmetic.cpp',
  'copies.cpp',
  'entries.cpp',
  'overrides.cpp',
  'parts.cpp',
  'row_products.cpp',
)
operator_files += files(
  'sparse_components.cpp',
  'sparse_construction.cpp',
  'sparse_conversions.cpp',
  'sparse_gradients.cpp',
  'sparse_masking.cpp',
  'sparse_products.cpp',
  'sparse_reduced_products.cpp',
  'sparse_reductions.cpp',
  'sparse_shapes.cpp',
  'sparse_softmax.cpp',
  'sparse_validation.cpp',
)
