# An independent implementation of WebNN. Its wheels are for this Python alone.
name: midframe-webnn
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pip:
      - --only-binary=pywebnn
      - pywebnn==0.5.12
      - onnxruntime==1.26.0
      - numpy==2.4.6
