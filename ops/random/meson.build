library_sources += configure_file(
  input: 'sobol_directions.cpp.in',
  output: 'sobol_directions.cpp',
  configuration: {'PATH': meson.current_source_dir() / 'sobol_directions.bin'},
)
operator_files += files(
  'continuous.cpp',
  'counts.cpp',
  'distributions.cpp',
  'dropout.cpp',
  'keyed_draws.cpp',
  'multinomial.cpp',
  'random_integers.cpp',
  'random_slopes.cpp',
  'sample_gradients.cpp',
  'sobol.cpp',
)
