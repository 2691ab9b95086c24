# What the C API and the Python module share.
has_dlpack = cpp.has_header('dlpack/dlpack.h', required: get_option('python').enabled())
if has_dlpack
  dlpack_exchange_dep = declare_dependency(
    link_with: static_library(
      'dlpack_exchange',
      'dlpack_devices.cpp',
      'dlpack_exchange.cpp',
      dependencies: tenon_dep,
      build_by_default: false,
    ),
    include_directories: '.',
  )
endif
