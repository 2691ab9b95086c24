library_sources += files(
  'aliasing.cpp',
  'frame.cpp',
  'inputs.cpp',
  'model.cpp',
  'plan.cpp',
  'scan.cpp',
)
