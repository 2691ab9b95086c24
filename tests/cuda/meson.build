if 'cuda' in plugins
  subdir('fake')
  test(
    'cuda_without_a_gpu',
    executable(
      'cuda_test',
      'dnn_test.cpp',
      'main.cpp',
      'plugin_test.cpp',
      'routines_test.cpp',
      'shape_test.cpp',
      'streams_test.cpp',
      cpp_args: '-DTENON_PLUGIN_UNDER_TEST="@0@"'.format(plugins['cuda'].full_path()),
      dependencies: [launch_cases_dep, gtest_dep, cuda_deps],
      link_with: [cuda_host_code, fake_driver],
      override_options: ['optimization=0'],
    ),
    env: {
      'LD_LIBRARY_PATH': meson.current_build_dir() / 'fake',
      'TENON_CACHE_DIR': meson.current_build_dir() / 'cache',
    },
    depends: [plugins['cuda'], fake_libraries],
    timeout: 300,
  )
endif
