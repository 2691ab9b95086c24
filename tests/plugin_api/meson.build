test(
  'plugin_api',
  executable(
    'plugin_api_test',
    'disk_cache_test.cpp',
    'evaluator_test.cpp',
    'instructions_test.cpp',
    'plain_c.c',
    c_args: '-pedantic-errors',
    dependencies: [plugin_api_dep, gtest_dep],
    override_options: ['optimization=1'],
  ),
)
