library_includes += include_directories('include', '.')
install_subdir('include/tenon', install_dir: get_option('includedir'))

catalogue_file = files('catalogue/aten.tsv')
catalogue_generator = executable(
  'generate',
  'generator/derivations.cpp',
  'generator/main.cpp',
  'generator/table_source.cpp',
  'generator/typed_sources.cpp',
  core_basics,
  schema_parser,
  include_directories: library_includes,
  dependencies: [plugin_api_dep, fmt_dep, dependency('threads')],
  override_options: ['optimization=0'],
)
subdir('tenon/generated')
subdir('samples')
library_sources += [
  generated,
  files('catalogue/catalogue.cpp', 'catalogue/forms.cpp', 'catalogue/strict_outs.cpp'),
]

# Each family lists its files of definitions. The file NAME.cpp has the function define_NAME.
operator_files = []
foreach family : [
  'attention',
  'convolution',
  'creation',
  'factorizations',
  'indexing',
  'joining',
  'layouts',
  'linear_algebra',
  'losses',
  'nested',
  'normalization',
  'optimizers',
  'pointwise',
  'pooling',
  'quantization',
  'quantized',
  'random',
  'recurrent',
  'reductions',
  'sorting',
  'sparse',
  'special',
  'spectral',
  'statistics',
  'syntax',
  'vendor',
  'views',
]
  subdir(family)
endforeach
