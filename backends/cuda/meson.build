cuda_toolkit = dependency('cuda', version: '>=13.0', include_type: 'system', required: get_option('cuda'))
if cuda_toolkit.found() and cpp.has_header(
  'cudnn_graph.h',
  dependencies: cuda_toolkit,
  required: get_option('cuda'),
)
  # The headers alone: each library is opened when it is first needed.
  cuda_headers_dep = cuda_toolkit.partial_dependency(compile_args: true, includes: true)
  cuda_deps = [plugin_api_dep, cuda_headers_dep, dependency('dl'), dependency('threads')]
  # These need no driver, so tests link them too.
  cuda_host_code = static_library(
    'cuda_host_code',
    'compiler.cpp',
    'convolution_shape.cpp',
    'gemm_shape.cpp',
    'kernel_source.cpp',
    'library.cpp',
    dependencies: cuda_deps,
    pic: true,
  )
  backends += {
    'cuda': {
      'sources': files(
        'attention.cpp',
        'convolution.cpp',
        'device.cpp',
        'device_slots.cpp',
        'dnn.cpp',
        'dnn_graph.cpp',
        'driver.cpp',
        'factorization.cpp',
        'fft.cpp',
        'generated.cpp',
        'graph.cpp',
        'lapack.cpp',
        'matmul.cpp',
        'plugin.cpp',
        'staging.cpp',
        'stream.cpp',
      ),
      'dependencies': cuda_deps,
      'link_with': cuda_host_code,
      # Contexts and kernels last as long as the process.
      'link_args': plugin_link_args + ['-Wl,-z,nodelete'],
    },
  }
else
  message('Skipping the CUDA plugin: it is turned off, or CUDA Toolkit 13 or cuDNN 9 wasn\'t found')
endif
