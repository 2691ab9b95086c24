test(
  'C example',
  executable('digits', 'digits.c', dependencies: tenon_c_dep, c_args: '-pedantic-errors'),
  args: [meson.project_source_root() / 'examples/digits', vendor_plugins['plain']],
  depends: plugin_targets,
)
