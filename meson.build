project(
  'tenon',
  'c',
  'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.5',
  default_options: [
    'buildtype=release',
    'optimization=2',
    'b_ndebug=if-release',
    'c_std=c99',
    'cpp_std=c++20',
    'warning_level=2',
    'pkgconfig.relocatable=true',
  ],
)

cpp = meson.get_compiler('cpp')
# Formulas promise IEEE arithmetic, so a * b + c is never fused behind their back.
add_project_arguments('-ffp-contract=off', '-Wno-missing-field-initializers', language: ['c', 'cpp'])

# The core looks for plugins in this folder, beside itself.
plugin_folder = 'tenon-plugins'
plugin_install_dir = get_option('libdir') / plugin_folder
# Some builds of pkg-config take the prefix to be two folders up, which a multiarch libdir isn't.
pkgconfig_dir = get_option('datadir') / 'pkgconfig'

subdir('plugin_api')
subdir('backends')

# These folders make one library. Each adds to the lists, and may include only the ones before it.
fmt_dep = dependency('fmt', version: '>=11')
library_sources = []
library_includes = []
library_deps = [plugin_api_dep, fmt_dep, dependency('threads')]
subdir('core')
subdir('registry')
subdir('primitives')
subdir('ops')
subdir('layers')
subdir('graph')
subdir('ops/catalogue')

libtenon = shared_library(
  'tenon',
  library_sources,
  include_directories: library_includes,
  dependencies: library_deps,
  # This halves a sanitizer's build. Others do without, for the sake of ccache and clang-tidy.
  cpp_pch: get_option('b_sanitize') == 'none' ? [] : 'tools/precompiled.h',
  # Values hold tensors as the ABI's handles, and read them as C++ tensors.
  cpp_args: ['-fno-strict-aliasing', '-fno-semantic-interposition'],
  link_args: [
    '-Wl,-Bsymbolic-functions',
    # Threads that end after a dlclose still run the library's cleanups.
    '-Wl,-z,nodelete',
    # For core/fork_safe_lock.cpp.
    '-Wl,--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release,--wrap=__cxa_guard_abort',
  ],
  install: true,
)
tenon_dep = declare_dependency(
  link_with: libtenon,
  sources: generated_headers,
  include_directories: library_includes,
  dependencies: [plugin_api_dep, fmt_dep],
)

subdir('conformance')
subdir('cli')
plugin_targets = []
foreach name, plugin : plugins
  plugin_targets += plugin
endforeach
alias_target('runtime', tenon_cli, plugin_targets)

import('pkgconfig').generate(
  libtenon,
  description: 'A tensor library with PyTorch\'s operator set, whose devices are plugins',
  install_dir: pkgconfig_dir,
  libraries: [tenon_dep, fmt_dep, '-Wl,-rpath,${rpath}', '-Wl,-rpath-link,${rpath}'],
  variables: {'rpath': '${libdir}'},
  uninstalled_variables: {'rpath': '${prefix}:' + fmt_dep.get_variable('libdir')},
  extra_cflags: '-std=c++20',
)

subdir('bindings/dlpack')
subdir('bindings/c')
subdir('bindings/python')
subdir('packaging')
subdir('bench')

gtest_dep = dependency(
  'gtest',
  main: true,
  required: get_option('tests').disable_auto_if(meson.is_subproject()),
)
if gtest_dep.found()
  subdir('tests')
  subdir('examples/cpp')
  if has_c_api
    subdir('tests/c')
    subdir('examples/c')
  endif
endif
