test(
  'cpp_api',
  executable(
    'cpp_api_test',
    'calls_test.cpp',
    'sparse_test.cpp',
    'syntax_test.cpp',
    cpp_args: '-DTENON_MOCK_PLUGIN="@0@"'.format(mock_plugin.full_path()),
    dependencies: [tenon_dep, gtest_dep],
    override_options: ['optimization=0'],
  ),
  depends: [plugins['cpu'], mock_plugin],
)
