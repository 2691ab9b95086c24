# A wheel has its own, from the same entry points in pyproject.toml.
print_entry_points = '''
import sys, tomllib
for group, entries in tomllib.load(open(sys.argv[1], "rb"))["project"]["entry-points"].items():
    print(f"[{group}]")
    for name, target in entries.items():
        print(name, "=", target)
'''
installed_info = {
  'install': not get_option('wheel'),
  'install_dir': python.get_install_dir() / 'tenon.dist-info',
  'install_tag': 'python-runtime',
}
configure_file(
  input: 'METADATA',
  output: 'METADATA',
  configuration: {'VERSION': meson.project_version()},
  kwargs: installed_info,
)
configure_file(
  input: meson.project_source_root() / 'pyproject.toml',
  output: 'entry_points.txt',
  command: [python, '-c', print_entry_points, '@INPUT@'],
  capture: true,
  kwargs: installed_info,
)
