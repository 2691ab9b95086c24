# Each folder adds its plugin's name and its arguments to shared_module. They are built here so that
# they land in one folder, as they do when installed.
backends = {}
# What goes in the .extends file of a plugin that adds to another's device.
extended_devices = {}
subdir('cpu')
subdir('cuda')
subdir('onednn')
subdir('opencl')

plugins = {}
foreach name, arguments : backends
  plugins += {
    name: shared_module(
      'tenon_' + name,
      gnu_symbol_visibility: 'inlineshidden',
      install: true,
      install_dir: plugin_install_dir,
      kwargs: arguments,
    ),
  }
endforeach

foreach name, device : extended_devices
  configure_file(
    output: 'libtenon_@0@.extends'.format(name),
    command: ['echo', device],
    capture: true,
    install_tag: 'runtime',
    install_dir: plugin_install_dir,
  )
endforeach

run_command('ln', '-sfn', 'backends', meson.project_build_root() / plugin_folder, check: true)
