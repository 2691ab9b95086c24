library_sources += files('by_position.cpp', 'names.cpp', 'propagation.cpp')
operator_files += files('naming.cpp')
