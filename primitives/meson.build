library_includes += include_directories('include')
install_subdir('include/tenon', install_dir: get_option('includedir'))

library_sources += files(
  'formula/builder.cpp',
  'formula/complex.cpp',
  'formula/expr.cpp',
  'formula/functions.cpp',
  'formula/trace.cpp',
  'formula/validate.cpp',
  'coalesce.cpp',
  'contiguous_map.cpp',
  'device_graph.cpp',
  'kernel.cpp',
  'keyed_operands.cpp',
  'launch.cpp',
  'plan.cpp',
  'product_launch.cpp',
  'routine.cpp',
  'task.cpp',
)
subdir('lowering')
