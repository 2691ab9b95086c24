# A user's project. The tests add its sources from examples/, and subprojects/tenon.wrap.
project('consumer', 'c', 'cpp', default_options: ['cpp_std=c++20'])

installed = {'install': true, 'install_rpath': '$ORIGIN/../lib'}
executable('classify', 'classify.cpp', dependencies: dependency('tenon'), kwargs: installed)
executable('digits', 'digits.c', dependencies: dependency('tenon-c'), kwargs: installed)
shared_module('tenon_plain', 'plain.c', dependencies: dependency('tenon-plugin'), install: true)
