find_package(CLI11 2.3 CONFIG REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(libjpeg-turbo 3 CONFIG REQUIRED)
find_package(nlohmann_json 3.11 CONFIG REQUIRED)
find_package(OpenEXR 3.3 CONFIG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PNG 1.6 REQUIRED)
find_package(TIFF 4.5 REQUIRED)
# These come with no CMake package, or are used as headers only.
find_path(BOOST_TOKENIZER_INCLUDE_DIR boost/tokenizer.hpp REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/encodedstream.h REQUIRED)
find_path(LCMS2_INCLUDE_DIR lcms2.h REQUIRED)
find_library(LCMS2_LIBRARY lcms2 REQUIRED)
find_path(EXIF_INCLUDE_DIR libexif/exif-data.h REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)

# It depends on nothing, so that other benchmarks can denoise the same frame.
add_library(midframe_bench_scene STATIC bench/scene.cpp)
target_include_directories(midframe_bench_scene PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

add_library(midframe_tool_system STATIC support/system/${midframe_system}.cpp)
target_include_directories(midframe_tool_system PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(midframe_tool_system PUBLIC midframe_system)

# The parts of the tool that need no device.
add_library(midframe_tool_parts STATIC
  alpha/mirror.cpp
  alpha/straight_color.cpp
  bench/output_check.cpp
  bench/panning_scene.cpp
  denoise/encode_frame.cpp
  denoise/light_passes.cpp
  denoise/read_frame.cpp
  denoise/shot_plan.cpp
  denoise/straight_target.cpp
  denoise/up_to_date.cpp
  image/color.cpp
  image/color_tags.cpp
  image/data_passes.cpp
  image/exr_chroma.cpp
  image/exr_levels.cpp
  image/exr_reader.cpp
  image/exr_writer.cpp
  image/flat_image.cpp
  image/formats.cpp
  image/icc.cpp
  image/image.cpp
  image/jpeg.cpp
  image/jpeg_segments.cpp
  image/layers.cpp
  image/motion_passes.cpp
  image/orientation.cpp
  image/pass_names.cpp
  image/passes.cpp
  image/pfm.cpp
  image/pixels.cpp
  image/png.cpp
  image/radiance.cpp
  image/replacement.cpp
  image/resize.cpp
  image/roles.cpp
  image/reduced_copy.cpp
  image/tiff_fields.cpp
  image/tiff_file.cpp
  image/tiff_reader.cpp
  image/tiff_rest.cpp
  image/tiff_writer.cpp
  sequence/frame_pattern.cpp
  sequence/frame_range.cpp
  sequence/sequence.cpp
  support/console.cpp
  support/input_file.cpp
  support/interrupt.cpp
  support/output_file.cpp
  support/table.cpp
  support/text.cpp
  support/wildcards.cpp
  tensor/array.cpp
  tensor/npy.cpp
  tensor/output_names.cpp
  tensor/picture_axes.cpp
  tensor/picture_input.cpp
  tensor/picture_output.cpp
  upscale/input_frame.cpp
  upscale/jitter_table.cpp
  upscale/output_frame.cpp
  upscale/sequence_files.cpp
  weights/catalogue.cpp
  weights/download.cpp
  weights/search.cpp
  weights/store.cpp)
target_include_directories(midframe_tool_parts
  PUBLIC ${PROJECT_SOURCE_DIR}/include
  PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(midframe_tool_parts SYSTEM PRIVATE
  ${BOOST_TOKENIZER_INCLUDE_DIR} ${EXIF_INCLUDE_DIR} ${LCMS2_INCLUDE_DIR} ${RAPIDJSON_INCLUDE_DIR})
target_link_libraries(midframe_tool_parts
  PUBLIC midframe_bench_scene midframe_tool_system
  PRIVATE CURL::libcurl libjpeg-turbo::jpeg OpenEXR::OpenEXR OpenSSL::Crypto PNG::PNG TIFF::TIFF Threads::Threads
    ${EXIF_LIBRARY} ${LCMS2_LIBRARY})
# OpenEXR's package brings this target, unless it has no HTJ2K or a private copy.
if(TARGET openjph)
  target_link_libraries(midframe_tool_parts PRIVATE openjph)
  target_compile_definitions(midframe_tool_parts PRIVATE MIDFRAME_HAS_OPENJPH)
endif()

# These run once and are nearly all templates: optimising them would only slow the build.
add_library(midframe_tool_flags OBJECT arguments.cpp commands/json.cpp graph_flags.cpp motion_flags.cpp
  upscale_flags.cpp)
target_link_libraries(midframe_tool_flags PRIVATE
  midframe_tool_parts midframe_oidn_objects CLI11::CLI11 nlohmann_json::nlohmann_json)
if(NOT MSVC)
  target_compile_options(midframe_tool_flags PRIVATE -O0)
endif()

add_executable(midframe_tool
  bench/measure.cpp
  bench/measure_graph.cpp
  bench/measure_upscaler.cpp
  bench/timing.cpp
  bench/timing_report.cpp
  bench/workload.cpp
  commands/balance_passes.cpp
  commands/bench.cpp
  commands/denoise.cpp
  commands/device_choice.cpp
  commands/devices.cpp
  commands/frame_denoiser.cpp
  commands/frame_upscaler.cpp
  commands/graph_inputs.cpp
  commands/graph_job.cpp
  commands/inspect.cpp
  commands/model_file.cpp
  commands/models.cpp
  commands/run.cpp
  commands/shot_denoiser.cpp
  commands/upscale.cpp
  main.cpp
  oidn_denoise/command.cpp
  oidn_denoise/options.cpp
  oidn_denoise/picture.cpp)
target_link_libraries(midframe_tool PRIVATE
  midframe_tool_flags midframe_tool_parts midframe_oidn_objects midframe::midframe Imath::Imath)
set_target_properties(midframe_tool PROPERTIES OUTPUT_NAME midframe INSTALL_RPATH "$ORIGIN/../lib")
midframe_unity_build(midframe_tool_parts midframe_tool_flags midframe_tool)
install(TARGETS midframe_tool RUNTIME DESTINATION bin COMPONENT tool)
# Under this name it is `midframe oidn-denoise`. It stands beside the drop-in.
if(WIN32)
  install(PROGRAMS $<TARGET_FILE:midframe_tool> DESTINATION bin RENAME oidnDenoise.exe COMPONENT tool)
else()
  set(link ${PROJECT_BINARY_DIR}/lib/oidn-compat/oidnDenoise)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/oidn-compat)
  file(CREATE_LINK ../../bin/midframe ${link} SYMBOLIC)
  install(FILES ${link} DESTINATION lib/oidn-compat COMPONENT tool)
endif()

include(weights/Weights.cmake)
