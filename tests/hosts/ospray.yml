name: midframe-ospray
channels:
  - conda-forge
  - nodefaults
dependencies:
  - ospray=3.2.0=nompi*
  - openimagedenoise=2.5.1
  - python=3.12
  - numpy=2
