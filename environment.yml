# Everything ./dev needs, apart from the shader compiler (see requirements-tools.txt).
name: midframe
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain. Render farms run Rocky 8, hence glibc 2.28.
  - cxx-compiler=2.0.0
  - gxx=15.3
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - spirv-tools=2026.2  # each release goes with one of spirv-headers
  # The library: headers only.
  - fmt=12.2
  - libhwy=1.4
  - libvulkan-headers=1.4.341
  - vulkan-memory-allocator=3.3
  - spirv-headers=1.4.350
  - flatbuffers=25.12
  - nlohmann_json=3.12
  # The tool.
  - cli11=2.7
  - libboost-headers=1.91
  - rapidjson=1.1
  - openexr=3.4
  - libpng=1.6
  - zlib=1.3
  - libjpeg-turbo=3.2
  - libtiff=4.7
  - lcms2=2.19
  - libexif=0.6
  - libcurl=8
  - openssl=3
  # The viewer.
  - glfw=3.5
  - imgui=1.92
  # The Python package.
  - nanobind=2.12
  - scikit-build-core=1.1
  # Tests, oracles and peers.
  - gtest=1.18
  - libvulkan-loader=1.4.341
  - vulkan-validation-layers=1.4.341
  - mesa-lavapipe=26.2
  - wgpu-native=27.0
  - webgpu-headers=0.0.0.2024.11.12.bac5208
  - openimagedenoise=2.5.1
  - python=3.11
  - pip
  - numpy=2.4
  - matplotlib-base
  - pytest
  # Lint.
  - clang-22=22.1  # for the built-in headers that clang-tidy needs
  - clang-format=22.1
  - clang-tools=22.1
  - ruff=0.16
  - mypy=2.3
  - shellcheck
  # The makers' own wheels, which are two releases ahead of conda-forge.
  - pip:
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - tifffile==2025.10.16
