wrong_calls = static_library(
  'wrong_calls',
  'memory_bound.cpp',
  'wrong_calls.cpp',
  dependencies: tenon_dep,
  override_options: ['optimization=0'],
)
foreach name : ['wrong_arguments', 'stale_memory']
  test(
    name,
    executable(
      f'@name@_test',
      f'@name@_test.cpp',
      cpp_args: f'-DMOCK_PLUGIN_DIR="@mock_plugin_dir@"',
      dependencies: tenon_dep,
      link_whole: wrong_calls,
      override_options: ['optimization=0'],
    ),
    depends: [plugin_targets, mock_plugin],
    timeout: 600,
  )
endforeach

failing_plugin = shared_module(
  'tenon_mock',
  'failing_plugin.cpp',
  objects: mock_plugin.extract_objects(
    'mock/device.cpp',
    'mock/memory.cpp',
    'mock/operators.cpp',
    'mock/primitives.cpp',
    'mock/settings.cpp',
    'mock/stream.cpp',
  ),
  dependencies: [plugin_api_dep, dependency('threads')],
  # It calls into the program, so it has undefined symbols.
  link_args: [plugin_link_args[0], '-Wl,-z,nodelete'],
  gnu_symbol_visibility: 'hidden',
  override_options: ['optimization=0'],
)
injection = static_library(
  'injection',
  'injection.cpp',
  'trials.cpp',
  dependencies: tenon_dep.partial_dependency(includes: true, compile_args: true),
  override_options: ['optimization=1'],
)
test(
  'failures',
  executable(
    'failures_test',
    'failures_test.cpp',
    'scenarios.cpp',
    has_c_api ? 'c_api_scenario.cpp' : [],
    cpp_args: [
      '-DFAILING_PLUGIN="@0@"'.format(failing_plugin.full_path()),
      '-DDIGITS="@0@"'.format(meson.project_source_root() / 'examples/digits'),
      has_c_api ? '-DHAS_C_API' : [],
    ],
    dependencies: [tenon_dep, has_c_api ? tenon_c_dep : []],
    link_whole: injection,
    export_dynamic: true,
    override_options: ['optimization=0'],
  ),
  depends: [plugin_targets, failing_plugin],
  timeout: 600,
)
test(
  'forks',
  executable(
    'forks_test',
    'forks_test.cpp',
    dependencies: tenon_dep,
    link_whole: injection,
    export_dynamic: true,
    override_options: ['optimization=0'],
  ),
  depends: plugin_targets,
  timeout: 600,
)
