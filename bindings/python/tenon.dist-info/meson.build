configure_file(input: 'METADATA', output: 'METADATA', configuration: {'VERSION': meson.project_version()})
configure_file(input: 'entry_points.txt', output: 'entry_points.txt', copy: true)
