library_deps += dependency('miniz', version: '>=3')

library_sources += files(
  'archive.cpp',
  'confinement.cpp',
  'enums.cpp',
  'expression.cpp',
  'expression_parser.cpp',
  'graph_reader.cpp',
  'loop_reader.cpp',
  'names.cpp',
  'reader.cpp',
  'scalar_functions.cpp',
  'size_rules.cpp',
  'weights.cpp',
)
