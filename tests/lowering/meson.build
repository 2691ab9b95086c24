test(
  'lowering',
  executable(
    'lowering_test',
    'accuracy_test.cpp',
    'conversions_test.cpp',
    'lowered_map.cpp',
    'validate_test.cpp',
    dependencies: [tenon_dep, gtest_dep],
    override_options: ['optimization=1'],
  ),
)
