# Built in a folder with the package's name, so that the build tree can be imported.
python_module = python.extension_module(
  '_native',
  python_sources,
  dependencies: [tenon_dep, dlpack_exchange_dep, nanobind_dep],
  limited_api: '3.12',
  install: true,
  subdir: 'tenon',
)
package_files = ['__init__.py', '_native.pyi', 'autograd.py', 'layers.py', 'py.typed', 'torch_backend.py', 'torch_graph.py']
python.install_sources(package_files, subdir: 'tenon')
foreach name : package_files
  configure_file(input: name, output: name, copy: true)
endforeach
