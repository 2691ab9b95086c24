# What `./dev fuzz` adds to the test environment. Not `clang` or `clangxx`, which would displace gcc.
channels:
  - conda-forge
dependencies:
  - clang-22
  - compiler-rt22
