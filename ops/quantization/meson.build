operator_files += files(
  'fake_quantization.cpp',
  'observers.cpp',
  'weight_preparation.cpp',
)
