# CLI11's templates are slow to optimise, and run once.
command_line = static_library(
  'command_line',
  'main.cpp',
  dependencies: [tenon_dep.partial_dependency(includes: true, compile_args: true), dependency('CLI11')],
  include_directories: '..',
  cpp_args: '-DTENON_VERSION="@0@"'.format(meson.project_version()),
  override_options: ['optimization=0'],
)

fs = import('fs')
configure_file(
  input: 'scaffold_files.h.in',
  output: 'scaffold_files.h',
  configuration: {
    'PLUGIN': fs.read('scaffold/plugin.cpp'),
    'BUILD': fs.read('scaffold/meson.build.in'),
    'README': fs.read('scaffold/README.md'),
  },
)

# In a wheel, a script starts the program, since only libdir has a known place there.
cli_dir = get_option(get_option('wheel') ? 'libdir' : 'bindir')
tenon_cli = executable(
  'tenon',
  'backends.cpp',
  'input_files.cpp',
  'layout_calls.cpp',
  'new_backend.cpp',
  'ops.cpp',
  'run.cpp',
  'schema_json.cpp',
  link_whole: command_line,
  dependencies: [tenon_dep, conformance_dep],
  install: true,
  install_dir: cli_dir,
  install_rpath: '$ORIGIN' / fs.relative_to(
    get_option('prefix') / get_option('libdir'),
    get_option('prefix') / cli_dir,
  ),
)
