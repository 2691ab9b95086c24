# What building Tenon needs. `./dev` installs it into .env/ inside the checkout.
name: tenon
channels:
  - conda-forge
dependencies:
  - python=3.13
  - gxx_linux-64=14
  - meson>=1.5
  - cmake
  - ninja
  - pkg-config
  - ccache
  - libboost-headers>=1.85
  - fmt=12
  - spdlog>=1.15
  - gtest
  - benchmark
  - libhwy>=1.2
  - sleef>=3.6
  - xbyak>=7
  - dlpack>=1.3
  - nanobind>=2
  - simdjson
  - cli11>=2.4
  - miniz>=3
  - openblas=0.3.34=openmp*
  - onednn=3.13
  - ocl-icd>=2.3
  - opencl-headers
