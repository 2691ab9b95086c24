cuda_toolkit = dependency('cuda', version: '>=13.0', include_type: 'system', required: get_option('cuda'))
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', version: '>=13.0', required: get_option('cuda'))
if cuda_toolkit.found() and nvcc.found() and cpp.has_header(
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

  # Meson's own support for CUDA would give nvcc the system's compiler, and linker flags that it rejects.
  foreach word : cpp.cmd_array()
    if not word.startswith('-')
      nvcc_host_compiler = word # The last, after any launcher.
    endif
  endforeach
  ccache = find_program('ccache', required: false)
  cub_source = files('cub.cpp')
  cub_object = custom_target(
    input: cub_source,
    output: 'cub.o',
    depfile: 'cub.d',
    command: [
      ccache.found() ? [ccache, nvcc] : nvcc,
      ['-ccbin', find_program(nvcc_host_compiler).full_path(), '-Xcompiler', '-fPIC'],
      ['-std=c++17', '-O2', '-DNDEBUG', '-DCCCL_DISABLE_NVTX'],
      ['-gencode', 'arch=compute_80,code=sm_80', '-gencode', 'arch=compute_90,code=[sm_90,compute_90]'],
      ['-MD', '-MF', '@DEPFILE@', '-o', '@OUTPUT@', '-x', 'cu', '-c', '@INPUT@'],
    ],
  )
  # It isn't named as a plugin, and hides its CUB and CUDA runtime from any others in the process.
  cub_library = shared_library(
    'tenon-cub',
    cub_object,
    dependencies: cuda_toolkit,
    link_language: 'cpp',
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'cub.map',
    install: true,
    install_dir: plugin_install_dir,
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
        'radix_sort.cpp',
        'staging.cpp',
        'stream.cpp',
      ),
      'dependencies': cuda_deps,
      'link_with': cuda_host_code,
      'link_depends': cub_library,
      'build_rpath': '$ORIGIN:$ORIGIN/cuda', # A wheel keeps the first, and ignores install_rpath.
      'install_rpath': '$ORIGIN',
      # Contexts and kernels last as long as the process. LD_LIBRARY_PATH comes before those paths.
      'link_args': plugin_link_args + ['-Wl,-z,nodelete', '-Wl,--enable-new-dtags'],
    },
  }
else
  message('Skipping the CUDA plugin: it is turned off, or CUDA Toolkit 13, its nvcc or cuDNN 9 wasn\'t found')
endif
