operator_files += files(
  'einsum.cpp',
  'grouped_product.cpp',
  'matrix_products.cpp',
)
library_sources += files('product.cpp', 'product_gradients.cpp')
