# In a folder with this name, so that the header is found as <tenon/c_operators.h>.
c_operators = custom_target(
  output: ['c_operators.h', 'c_operators.c'],
  command: [c_generator, '@OUTPUT@'],
  install: true,
  install_dir: [get_option('includedir') / 'tenon', false],
)
