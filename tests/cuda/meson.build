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
  test(
    'cuda_radix_sort',
    executable(
      'cuda_radix_sort_test',
      'host_blocks.cpp',
      'radix_sort_test.cpp',
      cpp_args: [
        '-DTENON_PLUGIN_UNDER_TEST="@0@"'.format(plugins['cuda'].full_path()),
        '-DTENON_HOST_COMPILER="@0@"'.format(' '.join(cpp.cmd_array())),
      ],
      dependencies: [launch_cases_dep, gtest_dep, cuda_deps],
      link_with: [fake_cub, fake_driver],
      override_options: ['optimization=0'],
    ),
    env: {'TENON_CACHE_DIR': meson.current_build_dir() / 'sort_cache'},
    workdir: meson.current_build_dir(),
    depends: plugins['cuda'],
    timeout: 300,
  )
  test(
    'cuda_source_on_the_host',
    executable(
      'cuda_layout_test',
      'host_blocks.cpp',
      'layout_test.cpp',
      cpp_args: [
        '-DTENON_PLUGIN_UNDER_TEST="@0@"'.format(plugins['cuda'].full_path()),
        '-DTENON_HOST_COMPILER="@0@"'.format(' '.join(cpp.cmd_array())),
      ],
      dependencies: [formula_cases_dep, cuda_deps],
      link_with: [cuda_host_code, layout_cases],
      override_options: ['optimization=1'],
    ),
    workdir: meson.current_build_dir(),
    timeout: 300,
  )
endif
