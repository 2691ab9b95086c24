library_sources += files('overrides.cpp', 'shell.cpp')
