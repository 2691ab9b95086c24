library_sources += files('autocast.cpp', 'autocast_lists.cpp')

library_includes += include_directories('include')
install_subdir('include/tenon', install_dir: get_option('includedir'))

library_sources += files('handlers.cpp', 'lazy_signs.cpp')
subdir('autograd')
subdir('named')
library_sources += files('profile/profiler.cpp', 'profile/summary.cpp')
