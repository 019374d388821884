# A user's Python, far from the build's environment, with two schedulers.
name: midframe-packages
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - numpy=2
  - dask-core=2026
  - distributed=2026
  - pkg-config
  - pip
  - pip:
      - openjd-cli==0.8.0
