operator_files += files(
  'class_losses.cpp',
  'cross_entropy.cpp',
  'ctc_loss.cpp',
  'element_gradients.cpp',
  'element_losses.cpp',
  'margin_losses.cpp',
)
library_sources += files('ctc_alignments.cpp')
