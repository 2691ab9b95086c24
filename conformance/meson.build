# Makers of random launches. They need no core, so that backends' own tests can use them too.
launch_cases_dep = declare_dependency(
  link_with: static_library(
    'launch_cases',
    'cases/launch_case.cpp',
    'cases/random_cases.cpp',
    'cases/random_formula.cpp',
    dependencies: plugin_api_dep,
    override_options: ['optimization=1'],
  ),
  include_directories: '..',
  dependencies: plugin_api_dep,
)

# Part of the command, and not of libtenon.
conformance_dep = declare_dependency(
  link_with: static_library(
    'conformance',
    'attention_cases.cpp',
    'conformance.cpp',
    'device_cases.cpp',
    'evaluator_device.cpp',
    'formula_cases.cpp',
    'instruction_cases.cpp',
    'launch_check.cpp',
    'launch_text.cpp',
    'operator_cases.cpp',
    'product_cases.cpp',
    'report.cpp',
    'sample_call.cpp',
    'sort_cases.cpp',
    'stream_cases.cpp',
    'subject.cpp',
    'suite.cpp',
    'timing_cases.cpp',
    'worker.cpp',
    dependencies: [tenon_dep, launch_cases_dep, dependency('threads')],
    cpp_args: '-fno-strict-aliasing',
    override_options: ['optimization=1'],
  ),
  include_directories: '..',
)
