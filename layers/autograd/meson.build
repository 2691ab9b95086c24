library_sources += files(
  'engine.cpp',
  'function.cpp',
  'gradient_effects.cpp',
  'handler.cpp',
  'history.cpp',
  'operator_node.cpp',
  'rules.cpp',
  'strided_views.cpp',
)
operator_files += files('gradient_state.cpp')
