name: midframe-blender
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - numpy=1.26
  - pip
  # Blender's wheel expects these of the system.
  - libgl
  - libxkbcommon
  - xorg-libsm
  - xorg-libxfixes
  - xorg-libxi
  - xorg-libxrender
  - xorg-libxxf86vm
  - pip:
      - bpy==5.0.1
