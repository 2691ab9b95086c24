has_c_api = get_option('libtenon_c').require(has_dlpack, error_message: 'it needs dlpack.h').allowed()
if not has_c_api
  subdir_done()
endif

c_generator = executable(
  'generate_c',
  'generate.cpp',
  dependencies: tenon_dep,
  override_options: ['optimization=0'],
)
subdir('tenon')
install_headers('include/tenon/c_api.h', subdir: 'tenon')
c_includes = include_directories('include', '.')

# Each function only passes its arguments on, so optimising gains little and takes long.
typed_functions = static_library(
  'typed_functions',
  c_operators,
  include_directories: c_includes,
  dependencies: plugin_api_dep,
  override_options: ['optimization=0'],
)
libtenon_c = shared_library(
  'tenon-c',
  'boundary.cpp',
  'collectors.cpp',
  'devices.cpp',
  'gradients.cpp',
  'models.cpp',
  'operators.cpp',
  'tensors.cpp',
  'typed_call.cpp',
  c_operators[0],
  include_directories: c_includes,
  dependencies: [tenon_dep, dlpack_exchange_dep],
  link_whole: typed_functions,
  cpp_args: ['-fno-strict-aliasing', '-fno-semantic-interposition', '-fno-plt'],
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    # Tensors that outlive a dlclose may hold its deleters.
    '-Wl,-z,nodelete',
  ],
  install: true,
  install_rpath: '$ORIGIN',
)
tenon_c_dep = declare_dependency(
  link_with: libtenon_c,
  sources: c_operators[0],
  include_directories: c_includes,
  dependencies: plugin_api_dep,
)
alias_target('c_api', libtenon_c, tenon_cli, plugin_targets)

import('pkgconfig').generate(
  name: 'tenon-c',
  install_dir: pkgconfig_dir,
  description: 'The C API of Tenon, a tensor library with PyTorch\'s operator set',
  libraries: ['-L${library}', '-ltenon-c', '-Wl,-rpath,${library}', '-Wl,-rpath-link,${needed}'],
  extra_cflags: ['-I${headers}', '-I${generated}', '-I${types}'],
  variables: {
    'library': '${libdir}',
    'needed': '${libdir}',
    'headers': '${includedir}',
    'generated': '${includedir}',
    'types': '${includedir}',
  },
  uninstalled_variables: {
    'library': meson.current_build_dir(),
    'needed': '${prefix}:' + fmt_dep.get_variable('libdir'),
    'headers': meson.current_source_dir() / 'include',
    'generated': meson.current_build_dir(),
    'types': meson.project_source_root() / 'plugin_api/include',
  },
)
