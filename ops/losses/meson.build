operator_files += files(
  'class_losses.cpp',
  'ctc_loss.cpp',
  'element_gradients.cpp',
  'element_losses.cpp',
  'margin_losses.cpp',
)
