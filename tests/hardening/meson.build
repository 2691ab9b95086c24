test(
  'wrong_arguments',
  executable(
    'wrong_arguments_test',
    'memory_bound.cpp',
    'wrong_arguments_test.cpp',
    'wrong_calls.cpp',
    cpp_args: f'-DMOCK_PLUGIN_DIR="@mock_plugin_dir@"',
    dependencies: tenon_dep,
    override_options: ['optimization=0'],
  ),
  depends: [plugin_targets, mock_plugin],
  timeout: 600,
)
