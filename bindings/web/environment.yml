# What ./dev web needs beside the main environment.
name: midframe-web
channels:
  - conda-forge
  - nodefaults
dependencies:
  - emscripten=4.0.9
  - nodejs=22
  - python=3.11
