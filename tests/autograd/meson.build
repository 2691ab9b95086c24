test(
  'autograd',
  executable(
    'autograd_test',
    'autograd_test.cpp',
    dependencies: [tenon_dep, gtest_dep],
    override_options: ['optimization=0'],
  ),
  depends: plugins['cpu'],
)
