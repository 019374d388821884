# The core as WebAssembly, for the npm package. tools/web.sh configures this with Emscripten.
cmake_minimum_required(VERSION 3.25)
project(midframe_web LANGUAGES CXX)

set(MIDFRAME_KERNEL_DIR "" CACHE PATH "The kernels folder of a native build")
set(MIDFRAME_HEADER_DIR "" CACHE PATH "Holds wgpu.h and the library's header-only dependencies")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
cmake_path(SET src NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../../../src)
include_directories(.. ${src} ${src}/../include)
add_compile_definitions(NDEBUG FMT_OPTIMIZE_SIZE=2 MIDFRAME_VERSION="" MIDFRAME_HAS_CPU=false MIDFRAME_HAS_GPU=true)
# The folder holds a native system's headers too, which must not hide Emscripten's.
add_compile_options(-Oz -fwasm-exceptions -fvisibility=hidden -idirafter${MIDFRAME_HEADER_DIR})

# Checks of a size against a limit that 32 bits cannot reach.
add_compile_options(-Wno-tautological-constant-out-of-range-compare)

# An archive, so that each module takes only what it reaches.
set(patterns ir compiler import runtime effects backends/gpu api)
list(TRANSFORM patterns REPLACE ".+" "${src}/\\0/*.cpp")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
list(FILTER sources EXCLUDE REGEX "/api/cuda/|/backends/gpu/vulkan/|/simd/|/on_cpu[.]cpp$")
list(FILTER sources EXCLUDE REGEX
  "/(absent|builder_api|device_choice|embedded_kernels|external_data|safetensors|vulkan_[a-z_]*|webgpu_device|weights_folder)[.]cpp$")
# These read base/only_unets.h, and so each module compiles its own.
set(own_sources backends/gpu/program.cpp compiler/passes/rewriter.cpp compiler/steps.cpp ir/inference.cpp)
list(TRANSFORM own_sources PREPEND ${src}/)
list(REMOVE_ITEM sources ${own_sources} ${src}/import/lowering.cpp)

# The kernels' text comes apart, from tools/web_kernels.py.
file(GLOB kernels CONFIGURE_DEPENDS ${MIDFRAME_KERNEL_DIR}/*.wgsl)
list(JOIN kernels "," file_list)
set(table ${CMAKE_CURRENT_BINARY_DIR}/kernels/wgsl_table.inc)
add_custom_command(OUTPUT ${table} VERBATIM DEPENDS ${kernels} ${src}/../cmake/DescribeWgsl.cmake
  COMMAND ${CMAKE_COMMAND} -DFILES=${file_list} -DOUTPUT=${table} -P ${src}/../cmake/DescribeWgsl.cmake)
set_source_files_properties(${src}/backends/gpu/wgsl.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/kernels)

add_library(core STATIC ${sources} ${src}/base/files.cpp ${src}/base/system/posix.cpp)
# Every weight passes through its loops.
set_source_files_properties(${src}/ir/tensor.cpp PROPERTIES COMPILE_OPTIONS -O2)
include(${src}/../cmake/Unity.cmake)
set(MIDFRAME_UNITY_BATCH 8)  # A module takes a batch whole from the archive, with its static constructors.
midframe_unity_build(core)
target_sources(core PRIVATE ${table} matrices_api.cpp network_json.cpp run_checks_api.cpp page_external_data.cpp
  page_kernels.cpp page_weights.cpp page_webgpu.cpp refusals_api.cpp stages_api.cpp start_api.cpp
  ${src}/base/text.cpp)

set(denoiser_exports malloc free web_adopt_device web_answer_mapping web_share_model web_denoiser_forget_size
  web_denoiser_inherit_scale web_matrices_drop web_matrices_fit web_pause_clear web_pause_create
  web_pause_is_paused web_pause_release web_pause_use web_probe_accept web_probe_create web_probe_record
  web_probe_release web_probe_result_bytes web_stages_create web_stages_describe
  web_stages_get_outcome web_stages_record web_stages_release web_uploads_count web_uploads_release
  web_uploads_run_next web_uploads_take web_use_starters web_want_outcomes mf_last_error mf_device_begin_frame
  mf_device_get_resources mf_device_release mf_model_load_memory mf_model_release mf_denoiser_abort_slices
  mf_denoiser_create mf_denoiser_get_info mf_denoiser_get_outcome mf_denoiser_prepare mf_denoiser_release
  mf_webgpu_record_denoise mf_webgpu_record_slice mf_webgpu_start_slices)
set(midframe_exports ${denoiser_exports} mf_runner_create mf_runner_describe_size mf_runner_get_info
  mf_runner_get_input mf_runner_get_output mf_runner_release
  mf_runner_reset web_runner_create_probe web_runner_judge web_runner_take_back web_runner_uses_halves
  web_runner_check_input web_runner_refuse_data web_runner_forget_size mf_model_get_info mf_model_get_input
  mf_webgpu_record_run mf_upscale_jitter mf_upscale_mip_bias mf_upscaler_create mf_upscaler_get_outcome
  mf_upscaler_release mf_webgpu_record_upscale)

# add_module(NAME ABSENT_IMPORTER...)
function(add_module name)
  add_executable(${name} ${src}/import/absent.cpp ${own_sources} page_text.cpp)
  list(TRANSFORM ARGN PREPEND MIDFRAME_WITHOUT_ OUTPUT_VARIABLE absent)
  target_compile_definitions(${name} PRIVATE ${absent})
  target_link_libraries(${name} PRIVATE core)
  list(TRANSFORM ${name}_exports PREPEND _ OUTPUT_VARIABLE exports)
  list(JOIN exports "," exports)
  # With no JavaScript of Emscripten's: bindings/web/src/core.ts instantiates it, and knows what it may import.
  target_link_options(${name} PRIVATE -Oz -fwasm-exceptions --no-entry -sSTANDALONE_WASM -sMALLOC=emmalloc
    -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=2GB -sSTACK_SIZE=2MB -sEXPORTED_FUNCTIONS=${exports}
    -sERROR_ON_UNDEFINED_SYMBOLS=0 -sWARN_ON_UNDEFINED_SYMBOLS=0 -Wno-version-check)
  set_target_properties(${name} PROPERTIES SUFFIX .wasm)
endfunction()

add_module(denoiser ONNX VGF SAFETENSORS)
target_sources(denoiser PRIVATE unet_lowering.cpp)
target_compile_definitions(denoiser PRIVATE MIDFRAME_ONLY_UNETS)
add_module(midframe SAFETENSORS)
target_sources(midframe PRIVATE ${src}/import/lowering.cpp)

add_subdirectory(../demo/wasm demo)
