every_plugin = [mock_plugin]
foreach name, plugin : plugins
  every_plugin += plugin
endforeach

test(
  'runtime',
  executable(
    'runtime_test',
    'copies_test.cpp',
    'fallback_test.cpp',
    'graphs_test.cpp',
    'loader_test.cpp',
    'main.cpp',
    'memory_test.cpp',
    'mock_device.cpp',
    'pinned_test.cpp',
    'plugin_calls_test.cpp',
    'process_test.cpp',
    'streams_test.cpp',
    cpp_args: [
      f'-DMOCK_PLUGIN_DIR="@mock_plugin_dir@"',
      f'-DFAULTY_PLUGIN_DIR="@faulty_plugin_dir@"',
    ],
    dependencies: [tenon_dep, gtest_dep],
    override_options: ['optimization=0'],
  ),
  depends: [every_plugin, faulty_plugins],
)

test(
  'boundaries',
  find_program('check_boundaries.sh'),
  args: [meson.project_source_root(), libtenon, every_plugin],
)
