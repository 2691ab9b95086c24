layout_cases = static_library(
  'layout_cases',
  'layout_cases.cpp',
  dependencies: [launch_cases_dep, gtest_dep],
  override_options: ['optimization=0'],
  build_by_default: false,
)
