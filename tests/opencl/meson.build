if 'opencl' in plugins
  opencl_test = executable(
    'opencl_test',
    'device_test.cpp',
    'device_under_test.cpp',
    'formula_test.cpp',
    'layout_test.cpp',
    'matmul_and_sort_test.cpp',
    cpp_args: '-DTENON_PLUGIN_UNDER_TEST="@0@"'.format(plugins['opencl'].full_path()),
    dependencies: formula_cases_dep,
    link_with: layout_cases,
    override_options: ['optimization=1'],
  )
  # A processor gets groups of one. Larger ones run the code that a GPU would.
  foreach name, group_size : {'opencl_single_items': '1', 'opencl_work_groups': '64'}
    test(
      name,
      opencl_test,
      args: '--gtest_filter=-Layouts.*',
      env: {
        'TENON_OPENCL_GROUP_SIZE': group_size,
        'TENON_CACHE_DIR': meson.current_build_dir() / 'cache',
        'POCL_CACHE_DIR': meson.current_build_dir() / 'cache/pocl',
      },
      depends: plugins['opencl'],
      timeout: 300,
    )
  endforeach
  test(
    'opencl_specialized_kernels',
    opencl_test,
    args: '--gtest_filter=Layouts.*',
    env: {
      'TENON_OPENCL_GROUP_SIZE': '64',
      'TENON_OPENCL_SPECIALIZE_FROM': '1',
      'POCL_CPU_MAX_CU_COUNT': '2',
      'TENON_CACHE_DIR': meson.current_build_dir() / 'cache',
      'POCL_CACHE_DIR': meson.current_build_dir() / 'cache/pocl',
    },
    depends: plugins['opencl'],
    timeout: 300,
  )
endif
