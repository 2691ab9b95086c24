# Built in a folder with the package's name, so that the build tree can be imported.
python_module = python.extension_module(
  '_native',
  python_sources,
  dependencies: [tenon_dep, dlpack_exchange_dep, nanobind_dep],
  limited_api: '3.12',
  install: true,
  subdir: 'tenon',
  install_rpath: '$ORIGIN' / import('fs').relative_to(
    get_option('prefix') / get_option('libdir'),
    get_option('prefix') / python.get_install_dir() / 'tenon',
  ),
)
stubs = custom_target(
  input: ['../write_stubs.py', python_module, '_native.pyi'],
  output: ['_native.pyi', 'ops.pyi'],
  command: [python, '@INPUT@', '@OUTPUT@'],
  install: true,
  install_dir: python.get_install_dir() / 'tenon',
  install_tag: 'python-runtime',
)
package_files = [
  '__init__.py',
  '_command.py',
  'autograd.py',
  'layers.py',
  'ops.py',
  'py.typed',
  'torch_backend.py',
  'torch_graph.py',
]
python.install_sources(package_files, subdir: 'tenon')
foreach name : package_files
  configure_file(input: name, output: name, copy: true)
endforeach
