# Apart, because Emscripten's package pins a Binaryen that is too old to optimise what it links.
name: midframe-web-optimiser
channels:
  - conda-forge
  - nodefaults
dependencies:
  - binaryen=121
