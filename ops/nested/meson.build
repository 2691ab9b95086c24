library_sources += files('members.cpp', 'nested_overrides.cpp')
operator_files += files('nested_components.cpp', 'nested_padding.cpp')
