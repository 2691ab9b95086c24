# For a project that has Tenon as a Meson subproject.
meson.override_dependency('tenon', tenon_dep)
meson.override_dependency(
  'tenon-plugin',
  declare_dependency(dependencies: plugin_api_dep, link_args: plugin_link_args),
)
meson.override_find_program('tenon', tenon_cli)
if has_c_api
  meson.override_dependency('tenon-c', tenon_c_dep)
endif

# For one that uses CMake. Under libdir, some compilers' CMake wouldn't find a multiarch folder.
cmake_dir = get_option('datadir') / 'cmake/tenon'
version_parts = meson.project_version().split('.')
cmake_values = {
  'FMT_VERSION': fmt_dep.version().split('.')[0],
  'HAS_C_API': has_c_api.to_int(),
  'MINOR_VERSION': version_parts[0] + '.' + version_parts[1],
  'PLUGIN_FOLDER': plugin_folder,
  'VERSION': meson.project_version(),
}
foreach folder : ['bindir', 'includedir', 'libdir']
  cmake_values += {
    folder.to_upper(): import('fs').relative_to(
      get_option('prefix') / get_option(folder),
      get_option('prefix') / cmake_dir,
    ),
  }
endforeach
foreach name : ['tenon-config.cmake', 'tenon-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: cmake_values,
    install_dir: cmake_dir,
    install_tag: 'devel',
  )
endforeach

install_data(
  '../LICENSE',
  '../NOTICE',
  install_dir: get_option('datadir') / 'licenses/tenon',
  install_tag: 'doc',
)
