# The peers that `./dev bench` adds to environment-test.yml.
channels:
  - conda-forge
dependencies:
  - pip
  - pip:
      # conda-forge's builds don't solve beside PyTorch.
      - onnx==1.24.*
      - onnxruntime==1.32.*
      - onnxscript==0.7.*
