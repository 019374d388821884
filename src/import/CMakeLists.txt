add_library(midframe_import OBJECT
  checked_model.cpp
  lowering.cpp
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
  lowering/recurrent.cpp
  lowering/reductions.cpp
  lowering/resampling.cpp
  lowering/resize.cpp
  lowering/sampling.cpp
  lowering/sequences.cpp
  lowering/table.cpp
  lowering/tosa.cpp
  lowering/transposed_convolution.cpp
  lowering/values.cpp
  lowering/varying/checks.cpp
  lowering/varying/counts.cpp
  lowering/varying/indexing_rules.cpp
  lowering/varying/intervals.cpp
  lowering/varying/joining_rules.cpp
  lowering/varying/layer_rules.cpp
  lowering/varying/lengths.cpp
  lowering/varying/loop_rule.cpp
  lowering/varying/padding.cpp
  lowering/varying/rules.cpp
  lowering/varying/selection_rules.cpp
  lowering/varying/shape_tracer.cpp
  lowering/varying/value_rules.cpp
  lowering/varying/view_rules.cpp
  lowering/views.cpp
  lowering/windows.cpp)
target_link_libraries(midframe_import PRIVATE midframe_internal)

if(MIDFRAME_ONNX)
  target_sources(midframe_import PRIVATE onnx/external_data.cpp onnx/reader.cpp onnx/tensors.cpp onnx/wire.cpp)
endif()
# FlatBuffers and the JSON library are used as headers only.
if(MIDFRAME_VGF)
  find_path(MIDFRAME_FLATBUFFERS_INCLUDE_DIR flatbuffers/verifier.h REQUIRED)
  target_sources(midframe_import PRIVATE vgf/container.cpp vgf/reader.cpp vgf/spirv_graph.cpp)
  target_include_directories(midframe_import SYSTEM PRIVATE ${MIDFRAME_FLATBUFFERS_INCLUDE_DIR})
endif()
if(MIDFRAME_SAFETENSORS)
  find_package(nlohmann_json 3 REQUIRED)
  target_sources(midframe_import PRIVATE safetensors.cpp)
  target_link_libraries(midframe_import PRIVATE nlohmann_json::nlohmann_json)
endif()
foreach(importer IN ITEMS ONNX VGF SAFETENSORS)
  if(NOT MIDFRAME_${importer})
    target_sources(midframe_import PRIVATE absent.cpp)
    set_property(SOURCE absent.cpp APPEND PROPERTY COMPILE_DEFINITIONS MIDFRAME_WITHOUT_${importer})
  endif()
endforeach()

# Much code that runs once for each node: optimised for size, it is a fraction as large and no slower to load.
if(NOT MSVC)
  target_compile_options(midframe_import PRIVATE $<$<CONFIG:Release>:-Os>)
  set_source_files_properties(stored_type.cpp lowering/folding.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
endif()
midframe_unity_build(midframe_import)
