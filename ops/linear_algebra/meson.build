operator_files += files(
  'byte_products.cpp',
  'compound_products.cpp',
  'einsum.cpp',
  'grouped_product.cpp',
  'matrix_products.cpp',
  'packed_products.cpp',
  'product_derivatives.cpp',
  'scaled_products.cpp',
  'vector_products.cpp',
)
library_sources += files('product.cpp')
