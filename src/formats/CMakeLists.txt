# Both are used as headers only.
find_package(nlohmann_json 3 REQUIRED)
find_path(MIDFRAME_FLATBUFFERS_INCLUDE_DIR flatbuffers/verifier.h REQUIRED)

add_library(midframe_formats OBJECT
  checked_model.cpp
  lowering.cpp
  safetensors.cpp
  signature.cpp
  stored_type.cpp
  tza.cpp
  unet.cpp
  wiring.cpp
  lowering/attention.cpp
  lowering/convolution.cpp
  lowering/elementwise.cpp
  lowering/emitter.cpp
  lowering/folding.cpp
  lowering/grid_sample.cpp
  lowering/indexing.cpp
  lowering/node.cpp
  lowering/normalization.cpp
  lowering/pooling.cpp
  lowering/products.cpp
  lowering/quantization.cpp
  lowering/quantized.cpp
  lowering/quantized_pairs.cpp
  lowering/reductions.cpp
  lowering/resampling.cpp
  lowering/resize.cpp
  lowering/sequences.cpp
  lowering/table.cpp
  lowering/tosa.cpp
  lowering/values.cpp
  lowering/views.cpp
  lowering/windows.cpp
  onnx/external_data.cpp
  onnx/reader.cpp
  onnx/tensors.cpp
  onnx/wire.cpp
  vgf/container.cpp
  vgf/reader.cpp
  vgf/spirv_graph.cpp)
target_link_libraries(midframe_formats PRIVATE midframe_internal nlohmann_json::nlohmann_json)
target_include_directories(midframe_formats SYSTEM PRIVATE ${MIDFRAME_FLATBUFFERS_INCLUDE_DIR})
# Much code that runs once for each node: optimised for size, it is a fraction as large and no slower to load.
if(NOT MSVC)
  target_compile_options(midframe_formats PRIVATE $<$<CONFIG:Release>:-Os>)
  set_source_files_properties(stored_type.cpp lowering/folding.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
endif()
