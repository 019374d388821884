# What `./dev export` needs. PyTorch is large, so it has an environment of its own.
name: midframe-export
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu=2.9.1
  - transformers=5.8
  - onnx
  - onnxscript=0.5
  - torchvision=0.24.*=cpu*
  - timm
