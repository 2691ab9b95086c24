test(
  'graph',
  executable(
    'graph_test',
    'compile_test.cpp',
    'random_programs_test.cpp',
    cpp_args: '-DFIXED_PLUGIN="@0@"'.format(fixed_plugin.full_path()),
    dependencies: [tenon_dep, gtest_dep],
  ),
  depends: [plugin_targets, fixed_plugin],
  timeout: 120,
)
