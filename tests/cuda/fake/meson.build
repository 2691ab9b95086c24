fake_driver = shared_library(
  'cuda',
  'driver.cpp',
  'radix_sort.cpp',
  'streams.cpp',
  soversion: '1',
  dependencies: cuda_headers_dep,
  override_options: ['optimization=1'],
)

fake_lapack = static_library(
  'fake_lapack',
  'lapack.cpp',
  dependencies: cuda_deps,
  pic: true,
  override_options: ['optimization=0'],
)

# By their names in CUDA 13.
fake_libraries = []
foreach name, arguments : {
  'cublas': {'soversion': '13', 'link_whole': fake_lapack},
  'cublasLt': {'soversion': '13', 'sources': 'blas.cpp'},
  'cudnn': {'soversion': '9', 'sources': ['dnn.cpp', 'dnn_evaluator.cpp']},
  'cufft': {'soversion': '12', 'sources': 'fft.cpp'},
  'cusolver': {'soversion': '12', 'link_whole': fake_lapack},
}
  fake_libraries += shared_library(
    name,
    dependencies: cuda_deps,
    link_with: fake_driver,
    override_options: ['optimization=1'],
    kwargs: arguments,
  )
endforeach

# The real source, on stand-ins for CUB's headers.
fake_cub = shared_library(
  'tenon-cub',
  cub_source,
  include_directories: 'cccl',
  dependencies: cuda_headers_dep,
  link_with: fake_driver,
  override_options: ['optimization=1'],
)
fake_libraries += fake_cub
