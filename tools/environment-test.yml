# What the tests, the benchmarks and `./dev exec` add to environment.yml.
channels:
  - conda-forge
dependencies:
  - pytorch-cpu=2.14.1
  - transformers=5.9
  - safetensors=0.7
  - numpy=2.5
  - pytest=9.1
  - mypy=1.20
  - scikit-learn=1.9
  - pocl-cpu=7.1
  # Not `clang`, whose configuration files break PoCL's own compiler.
  - clang-22
  - pip
  - pip:
      # PyTorch's OpInfo imports it.
      - expecttest==0.3.*
