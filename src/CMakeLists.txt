# What every part of the library compiles with.
add_library(midframe_internal INTERFACE)
target_include_directories(midframe_internal INTERFACE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(midframe_internal INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
if(NOT MSVC)
  target_compile_options(midframe_internal INTERFACE -ffunction-sections -fdata-sections)
endif()

if(MIDFRAME_CPU)
  add_subdirectory(cpu)
else()
  set(MIDFRAME_CPU_OBJECTS cpu/absent.cpp)
endif()
add_subdirectory(formats)

# Everything under the C interface, as an archive so that tests can reach inside.
add_library(midframe_core STATIC
  base/files.cpp
  base/machine.cpp
  base/parallel.cpp
  base/shared_library.cpp
  base/thread_pool.cpp
  graph/graph.cpp
  graph/inference.cpp
  graph/operators.cpp
  graph/reference.cpp
  graph/reference_functions.cpp
  graph/reference_image.cpp
  graph/reference_moves.cpp
  graph/reference_nss.cpp
  graph/reference_sums.cpp
  graph/stage_inference.cpp
  graph/tensor.cpp
  plan/affine.cpp
  plan/chains.cpp
  plan/cost.cpp
  plan/drafts/draft.cpp
  plan/drafts/epilogues.cpp
  plan/drafts/expression.cpp
  plan/drafts/features.cpp
  plan/drafts/finish.cpp
  plan/drafts/holdings.cpp
  plan/drafts/islands.cpp
  plan/drafts/maps.cpp
  plan/drafts/moves.cpp
  plan/drafts/nss_stages.cpp
  plan/drafts/rewrites.cpp
  plan/drafts/strided.cpp
  plan/drafts/sums.cpp
  plan/drafts/wide_values.cpp
  plan/fusion.cpp
  plan/memory.cpp
  plan/occupancy.cpp
  plan/passes/activations.cpp
  plan/passes/attention.cpp
  plan/passes/norms.cpp
  plan/passes/rewriter.cpp
  plan/passes/rules.cpp
  plan/planner.cpp
  plan/regions.cpp
  plan/schedule.cpp
  plan/steps.cpp
  network/input_shapes.cpp
  network/network.cpp
  network/ports.cpp
  network/recorded_network.cpp
  runtime/diagnostics.cpp
  runtime/executable.cpp
  runtime/frames.cpp
  runtime/image.cpp
  runtime/image_overlap.cpp
  runtime/instance.cpp
  runtime/picture_shape.cpp
  runtime/plan_cache.cpp
  runtime/recorder.cpp
  runtime/shape_cache.cpp
  runtime/slicer.cpp
  runtime/speed_estimate.cpp
  denoise/denoise_graph.cpp
  denoise/denoiser.cpp
  denoise/standard_weights.cpp
  denoise/weights_folder.cpp
  upscale/frame.cpp
  upscale/upscale_graph.cpp
  upscale/upscaler.cpp
  api/device_choice.cpp
  $<TARGET_OBJECTS:midframe_formats>
  ${MIDFRAME_CPU_OBJECTS})
target_link_libraries(midframe_core PUBLIC midframe_internal)

if(MIDFRAME_VULKAN)
  add_subdirectory(gpu)
  add_subdirectory(vulkan)
  target_sources(midframe_core PRIVATE $<TARGET_OBJECTS:midframe_gpu> $<TARGET_OBJECTS:midframe_vulkan>)
else()
  target_sources(midframe_core PRIVATE vulkan/absent.cpp)
endif()

if(MIDFRAME_WEBGPU)
  add_subdirectory(webgpu)
  target_sources(midframe_core PRIVATE $<TARGET_OBJECTS:midframe_webgpu>)
else()
  target_sources(midframe_core PRIVATE webgpu/absent.cpp)
endif()

add_library(midframe SHARED
  api/boundary.cpp
  api/buffer_api.cpp
  api/builder_api.cpp
  api/denoiser_api.cpp
  api/device_api.cpp
  api/embed_api.cpp
  api/fallback/attempt.cpp
  api/fallback/fallback.cpp
  api/fallback/mirrored_buffer.cpp
  api/fallback/movable.cpp
  api/images.cpp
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
midframe_seal(midframe ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_dependencies(midframe midframe_weights)
midframe_unity_build(midframe_core midframe)
