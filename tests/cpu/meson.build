# Other backends' tests use these too.
formula_cases_dep = declare_dependency(
  sources: files('formula_case.cpp'),
  dependencies: [launch_cases_dep, gtest_dep, dependency('libhwy'), dependency('dl')],
)

test(
  'cpu_formulas',
  executable(
    'cpu_formulas_test',
    'engine_test.cpp',
    'map_test.cpp',
    'panel_test.cpp',
    'random_formula_test.cpp',
    'reduce_test.cpp',
    cpp_args: '-DTENON_PLUGIN_UNDER_TEST="@0@"'.format(plugins['cpu'].full_path()),
    dependencies: formula_cases_dep,
    override_options: ['optimization=1'],
  ),
  depends: plugins['cpu'],
  timeout: 120,
)

test(
  'cpu_matmul_and_sort',
  executable(
    'cpu_matmul_and_sort_test',
    'matmul_test.cpp',
    'sort_test.cpp',
    cpp_args: '-DTENON_PLUGIN_UNDER_TEST="@0@"'.format(plugins['cpu'].full_path()),
    dependencies: [plugin_api_dep, gtest_dep, dependency('dl')],
    export_dynamic: true,
    override_options: ['optimization=1'],
  ),
  depends: plugins['cpu'],
)
