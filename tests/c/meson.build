test(
  'c',
  executable(
    'c_test',
    'operators_test.c',
    'runtime_test.c',
    'tensors_test.c',
    'checks.c',
    dependencies: [tenon_c_dep, dependency('threads')],
  ),
  args: [mock_plugin, meson.project_source_root() / 'examples/digits', meson.current_build_dir()],
  depends: plugin_targets,
)
