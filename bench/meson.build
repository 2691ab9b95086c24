if 'cuda' in plugins
  executable(
    'device_calls',
    'device_calls.cpp',
    '../backends/cuda/driver.cpp',
    dependencies: [tenon_dep, cuda_deps],
    link_with: cuda_host_code,
    build_by_default: false,
  )
endif

benchmark_programs = []
if has_c_api
  benchmark_programs += executable(
    'c_calls',
    'c_calls.cpp',
    dependencies: [tenon_dep, tenon_c_dep],
    build_by_default: false,
  )
endif

benchmark_dep = dependency('benchmark', required: get_option('benchmarks'))
libtorch = [
  cpp.find_library('torch_cpu', required: get_option('benchmarks')),
  cpp.find_library('c10', required: get_option('benchmarks')),
]
if not (benchmark_dep.found() and libtorch[0].found() and libtorch[1].found())
  subdir_done()
endif

sides = {
  'tenon': tenon_dep,
  'libtorch': declare_dependency(compile_args: '-DWITH_LIBTORCH', dependencies: libtorch),
}
foreach program, needs : {'add_two': [], 'small_calls': [benchmark_dep]}
  foreach side, library : sides
    benchmark_programs += executable(
      program + '_' + side,
      program + '.cpp',
      dependencies: [library, needs],
      build_by_default: false,
    )
  endforeach
endforeach
benchmark_programs += shared_module(
  'sweep',
  'libtorch_loop.cpp',
  'processor.cpp',
  dependencies: [libtorch, dependency('libhwy'), dependency('openmp')],
  build_by_default: false,
)
alias_target('benchmark_programs', benchmark_programs)
