library_sources += files('codes.cpp', 'quantized_overrides.cpp')
operator_files += files('quantized_layers.cpp', 'quantizing.cpp', 'range_choice.cpp')
