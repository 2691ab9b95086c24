library_includes += include_directories('include')
install_subdir('include/tenon', install_dir: get_option('includedir'))

# Boost.DLL is header-only when it uses std::filesystem.
cpp.has_header('boost/dll/shared_library.hpp', required: true)
library_deps += dependency('dl')
configure_file(output: 'plugin_folder.h', configuration: {'TENON_PLUGIN_FOLDER': f'"@plugin_folder@"'})

schema_parser = files('schema_parser.cpp')
library_sources += schema_parser + files(
  'bind_arguments.cpp',
  'choices.cpp',
  'dispatch.cpp',
  'find_device.cpp',
  'host_fallback.cpp',
  'loader.cpp',
  'plugin_call.cpp',
  'plugin_files.cpp',
  'plugin_parts.cpp',
  'registry.cpp',
  'value.cpp',
)
