# Formatting, which the command and the drop-in's classes link too.
find_path(MIDFRAME_FMT_INCLUDE_DIR fmt/base.h REQUIRED)
add_library(midframe_text STATIC base/text.cpp)
target_include_directories(midframe_text PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(midframe_text SYSTEM PUBLIC ${MIDFRAME_FMT_INCLUDE_DIR})
# This leaves out locales, and code that only makes formatting faster.
target_compile_definitions(midframe_text PUBLIC FMT_OPTIMIZE_SIZE=2)
if(MSVC)
  target_compile_options(midframe_text PUBLIC /utf-8)
else()
  target_compile_options(midframe_text PRIVATE -Os -ffunction-sections -fdata-sections)
endif()

# Files and the operating system, which the command links too.
add_library(midframe_system STATIC base/files.cpp base/machine.cpp base/system/${midframe_system}.cpp)
target_link_libraries(midframe_system PUBLIC midframe_text ${CMAKE_DL_LIBS})
if(NOT MSVC)
  target_compile_options(midframe_system PRIVATE -Os -ffunction-sections -fdata-sections)
endif()

# What every part of the library compiles with.
add_library(midframe_internal INTERFACE)
target_include_directories(midframe_internal INTERFACE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(midframe_internal INTERFACE midframe_system Threads::Threads)
target_compile_definitions(midframe_internal INTERFACE
  MIDFRAME_HAS_CPU=$<IF:$<BOOL:${MIDFRAME_CPU}>,true,false> MIDFRAME_HAS_GPU=$<IF:$<BOOL:${MIDFRAME_VULKAN}>,true,false>
  MIDFRAME_HAS_WEBGPU=$<IF:$<BOOL:${MIDFRAME_WEBGPU}>,true,false>)
if(NOT MSVC)
  target_compile_options(midframe_internal INTERFACE -ffunction-sections -fdata-sections)
endif()

if(MIDFRAME_VULKAN OR MIDFRAME_VGF)
  find_path(MIDFRAME_SPIRV_INCLUDE_DIR spirv/unified1/spirv.hpp HINTS $ENV{VULKAN_SDK}/include REQUIRED)
  target_include_directories(midframe_internal SYSTEM INTERFACE ${MIDFRAME_SPIRV_INCLUDE_DIR})
endif()

if(MIDFRAME_CPU)
  add_subdirectory(backends/cpu)
endif()
add_subdirectory(backends/cuda)
add_subdirectory(import)

# An effect is a folder, and names no file here. Its operators' members for each back end are in on_cpu.cpp and on_gpu.cpp.
file(GLOB effect_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} effects/*/*.cpp)
if(NOT MIDFRAME_CPU)
  list(FILTER effect_sources EXCLUDE REGEX /on_cpu.cpp)
endif()
if(NOT MIDFRAME_VULKAN)
  list(FILTER effect_sources EXCLUDE REGEX /on_gpu.cpp)
endif()

# Everything under the C interface, as an archive so that tests can reach inside.
add_library(midframe_core STATIC
  base/thread_pool.cpp
  ir/graph.cpp
  ir/inference.cpp
  ir/operators.cpp
  ir/reference.cpp
  ir/reference_functions.cpp
  ir/reference_moves.cpp
  ir/reference_recurrence.cpp
  ir/reference_sampling.cpp
  ir/reference_selection.cpp
  ir/reference_sums.cpp
  ir/strided.cpp
  ir/tensor.cpp
  compiler/affine.cpp
  compiler/fill.cpp
  compiler/fusion_groups.cpp
  compiler/cost.cpp
  compiler/mir/mir.cpp
  compiler/mir/epilogues.cpp
  compiler/mir/expression.cpp
  compiler/mir/blocked.cpp
  compiler/mir/finish.cpp
  compiler/mir/value_map.cpp
  compiler/mir/partitions.cpp
  compiler/mir/maps.cpp
  compiler/mir/moves.cpp
  compiler/mir/recurrence.cpp
  compiler/mir/sampling.cpp
  compiler/mir/copies.cpp
  compiler/mir/merges.cpp
  compiler/mir/mover.cpp
  compiler/mir/selection.cpp
  compiler/mir/contractions.cpp
  compiler/mir/wide_values.cpp
  compiler/conv_passes.cpp
  compiler/memory.cpp
  compiler/occupancy.cpp
  compiler/passes/activations.cpp
  compiler/passes/attention.cpp
  compiler/passes/norms.cpp
  compiler/passes/rewriter.cpp
  compiler/passes/rules.cpp
  compiler/planner.cpp
  compiler/regions.cpp
  compiler/schedule.cpp
  compiler/steps.cpp
  runtime/diagnostics.cpp
  runtime/executable.cpp
  runtime/frame_timeline.cpp
  runtime/history.cpp
  runtime/image.cpp
  runtime/image_overlap.cpp
  runtime/instance.cpp
  runtime/plan_cache.cpp
  runtime/shape_cache.cpp
  runtime/slicer.cpp
  ${effect_sources}
  api/device_choice.cpp
  $<TARGET_OBJECTS:midframe_cuda>
  $<TARGET_OBJECTS:midframe_import>
  ${MIDFRAME_CPU_OBJECTS})
target_link_libraries(midframe_core PUBLIC midframe_internal)

if(MIDFRAME_VULKAN)
  add_subdirectory(backends/gpu)
  add_subdirectory(backends/gpu/vulkan)
  target_sources(midframe_core PRIVATE $<TARGET_OBJECTS:midframe_gpu> $<TARGET_OBJECTS:midframe_vulkan>)
endif()

if(MIDFRAME_WEBGPU)
  add_subdirectory(backends/gpu/webgpu)
  target_sources(midframe_core PRIVATE $<TARGET_OBJECTS:midframe_webgpu>)
endif()

add_library(midframe SHARED
  api/boundary.cpp
  api/buffer_api.cpp
  api/builder_api.cpp
  api/cuda/arrays.cpp
  api/cuda/bridge.cpp
  api/cuda/jobs_api.cpp
  api/cuda/loss_watch.cpp
  api/cuda/memory_api.cpp
  api/denoiser_api.cpp
  api/device_api.cpp
  api/embed_api.cpp
  api/fallback/attempt.cpp
  api/fallback/fallback.cpp
  api/fallback/history_backup.cpp
  api/fallback/mirrored_buffer.cpp
  api/fallback/movable.cpp
  api/fallback/pending_results.cpp
  api/history_api.cpp
  api/images.cpp
  api/light_passes_api.cpp
  api/model_api.cpp
  api/recording.cpp
  api/runner_api.cpp
  api/upscaler_api.cpp)
if(MIDFRAME_VULKAN)
  find_package(VulkanHeaders CONFIG REQUIRED)
  target_sources(midframe PRIVATE api/vulkan_device_api.cpp api/vulkan_images.cpp api/vulkan_record_api.cpp)
  target_link_libraries(midframe PRIVATE Vulkan::Headers)
endif()
if(MIDFRAME_WEBGPU)
  target_sources(midframe PRIVATE api/webgpu_api.cpp api/webgpu_images.cpp)
  target_include_directories(midframe SYSTEM PRIVATE ${MIDFRAME_WEBGPU_INCLUDE_DIR})
endif()
add_library(midframe::midframe ALIAS midframe)
target_link_libraries(midframe PRIVATE midframe_core)
target_compile_definitions(midframe PRIVATE MF_BUILDING_LIBRARY MIDFRAME_VERSION="${PROJECT_VERSION}")
if(NOT MIDFRAME_GRAPHS)
  target_compile_definitions(midframe PRIVATE MIDFRAME_WITHOUT_GRAPHS)
  # This build is chosen for its size, and these two hold no kernels.
  if(NOT MSVC)
    target_compile_options(midframe_core PRIVATE $<$<CONFIG:Release>:-Os>)
    target_compile_options(midframe PRIVATE $<$<CONFIG:Release>:-Os>)
  endif()
endif()
target_include_directories(midframe PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
set_target_properties(midframe PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
if(WIN32)
  # Visual Studio's names, which MinGW finds too.
  set_target_properties(midframe PROPERTIES PREFIX "" IMPORT_PREFIX "" IMPORT_SUFFIX .lib)
endif()
midframe_seal(midframe ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_dependencies(midframe midframe_weights)
midframe_unity_build(midframe_core midframe)
