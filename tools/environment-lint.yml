# What `./dev lint` adds to the test environment.
channels:
  - conda-forge
dependencies:
  - clang-tools=22
  - ruff=0.16
