library_deps += dependency('simdjson', version: '>=3')

library_sources += files(
  'chrome_trace.cpp',
  'descriptor.cpp',
  'json.cpp',
  'load_tensors.cpp',
  'mapped_file.cpp',
  'npy.cpp',
  'replace_file.cpp',
  'safetensors.cpp',
)
operator_files += files('from_file.cpp')
