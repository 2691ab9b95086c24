plugin_api_dep = declare_dependency(include_directories: 'include')
install_subdir('include/tenon', install_dir: get_option('includedir'))

# A plugin exports its entry point alone, so that its libraries can't bind to another's.
plugin_link_args = [
  '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  '-Wl,--exclude-libs,ALL',
  '-Wl,--no-undefined',
]

# What a plugin outside this tree builds against.
install_data('exports.map', install_dir: get_option('includedir') / 'tenon/plugin')
import('pkgconfig').generate(
  name: 'tenon-plugin',
  description: 'The headers for writing a Tenon plugin',
  install_dir: pkgconfig_dir,
  libraries: [
    '-Wl,--version-script=${exports}',
    '-Wl,--exclude-libs,ALL',
    '-Wl,--no-undefined',
  ],
  extra_cflags: '-I${headers}',
  variables: {
    'headers': '${includedir}',
    'exports': '${includedir}/tenon/plugin/exports.map',
    'plugindir': '${libdir}' / plugin_folder,
  },
  uninstalled_variables: {
    'headers': '${srcdir}/plugin_api/include',
    'exports': '${srcdir}/plugin_api/exports.map',
    'plugindir': '${prefix}' / plugin_folder,
  },
)
