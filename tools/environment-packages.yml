# What `./dev wheel` and `./dev packages` add to environment.yml.
channels:
  - conda-forge
dependencies:
  - meson-python=0.20
  - patchelf
  - pip
  - wheel
