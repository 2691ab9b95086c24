cpu_compiler_sources = files('compiler/no_compiler.cpp')
if host_machine.cpu_family() == 'x86_64'
  cpp.has_header('xbyak/xbyak.h', required: true)
  cpu_compiler_sources = files(
    'compiler/allocator.cpp',
    'compiler/assembler.cpp',
    'compiler/avx2.cpp',
    'compiler/avx512.cpp',
    'compiler/compiler.cpp',
    'compiler/indexed_code.cpp',
    'compiler/memory_code.cpp',
    'compiler/node_code.cpp',
    'compiler/operand_code.cpp',
    'compiler/pack_code.cpp',
    'compiler/register_code.cpp',
    'compiler/scalar_code.cpp',
    'compiler/scan_code.cpp',
    'compiler/scattered_memory_code.cpp',
  )
endif

backends += {
  'cpu': {
    'sources': cpu_compiler_sources + files(
      'compiler/machine_code.cpp',
      'drivers/batches.cpp',
      'drivers/flattening.cpp',
      'drivers/map.cpp',
      'drivers/reduce.cpp',
      'drivers/scan.cpp',
      'drivers/scatter.cpp',
      'drivers/space.cpp',
      'drivers/transpose.cpp',
      'engine/dataflow.cpp',
      'engine/recipe.cpp',
      'engine/routine.cpp',
      'engine/schedule.cpp',
      'fft/fft.cpp',
      'fft/kernels.cpp',
      'fft/transform.cpp',
      'interpreter/arithmetic.cpp',
      'interpreter/conversions.cpp',
      'interpreter/elementwise.cpp',
      'interpreter/frame.cpp',
      'interpreter/interpreter.cpp',
      'interpreter/math.cpp',
      'lapack/factorization.cpp',
      'matmul.cpp',
      'matmul_block.cpp',
      'plugin.cpp',
      'sort.cpp',
    ),
    'include_directories': include_directories('.'),
    'dependencies': [
      plugin_api_dep,
      dependency('openmp'),
      dependency('libhwy'),
      dependency('libhwy-contrib'),
      dependency('sleef'),
      cpp.find_library('openblas', static: true),
      cpp.find_library('gfortran'),
      cpp.find_library('m'),
    ],
    # Closing a library that has run an OpenMP region crashes.
    'link_args': plugin_link_args + ['-Wl,-z,nodelete'],
  },
}
