add_library(midframe_webgpu OBJECT
  bind_sets.cpp
  command_buffer.cpp
  context.cpp
  encoder.cpp
  functions.cpp
  open_device.cpp
  pipelines.cpp
  readback.cpp
  textures.cpp
  webgpu_device.cpp)
target_include_directories(midframe_webgpu SYSTEM PRIVATE ${MIDFRAME_WEBGPU_INCLUDE_DIR})
target_link_libraries(midframe_webgpu PRIVATE midframe_internal)
midframe_unity_build(midframe_webgpu)
