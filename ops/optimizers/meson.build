operator_files += files(
  'fused_steps.cpp',
  'list_operators.cpp',
  'loss_scaling.cpp',
)
