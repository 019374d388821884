find_program(MIDFRAME_SLANGC slangc HINTS $ENV{VULKAN_SDK}/bin REQUIRED)
find_program(MIDFRAME_SPIRV_OPT spirv-opt HINTS $ENV{VULKAN_SDK}/bin REQUIRED)
set(MIDFRAME_KERNEL_LAUNCHER "" CACHE STRING "A command that runs slangc and spirv-opt, such as a cache")

set(kernel_folder ${PROJECT_BINARY_DIR}/kernels)
file(MAKE_DIRECTORY ${kernel_folder})
set(kernel_names "")
set(kernel_files "")

# add_kernel(NAME SOURCE [PORTABLE] -DMACRO...): SPIR-V always, and WGSL too for a portable kernel. WGSL has one
# variant for buffers and textures, which halves what a page loads and compiles.
function(add_kernel name source)
  # A device tries the probes when it opens, whatever it will run.
  if(NOT MIDFRAME_GRAPHS AND source MATCHES "^(tensor|nss)/" AND NOT source MATCHES probe)
    return()
  endif()
  cmake_parse_arguments(kernel "PORTABLE" "" "" ${ARGN})
  set(base ${kernel_folder}/${name})
  set(input ${CMAKE_CURRENT_SOURCE_DIR}/kernels/${source}.slang)
  # 41012 only says which SPIR-V capabilities a kernel needs beyond the profile.
  set(slangc ${MIDFRAME_KERNEL_LAUNCHER} ${MIDFRAME_SLANGC} ${input} ${kernel_UNPARSED_ARGUMENTS}
    -I ${CMAKE_CURRENT_SOURCE_DIR}/kernels -I ${CMAKE_CURRENT_SOURCE_DIR}/kernels/tensor
    -entry main -O0 -Wno-41012 -warnings-as-errors all)
  set(outputs ${base}.spv)
  if(kernel_PORTABLE)
    list(APPEND outputs ${base}.wgsl)
    set(translate COMMAND ${slangc} -DWGSL -DTEXTURES -target wgsl -o ${base}.wgsl)
  endif()
  add_custom_command(OUTPUT ${outputs} DEPENDS ${input} DEPFILE ${base}.d VERBATIM
    COMMAND ${slangc} -target spirv -profile spirv_1_5 -o ${base}.spv -depfile ${base}.d
    COMMAND ${MIDFRAME_KERNEL_LAUNCHER} ${MIDFRAME_SPIRV_OPT} --target-env=vulkan1.2
      -Oconfig=${CMAKE_CURRENT_SOURCE_DIR}/kernels/spirv-opt.flags ${base}.spv -o ${base}.spv
    ${translate}
    COMMENT "Compiling kernel ${name}")
  set(kernel_names ${kernel_names} ${name} PARENT_SCOPE)
  set(kernel_files ${kernel_files} ${outputs} PARENT_SCOPE)
endfunction()

# A kernel that reads or writes the caller's images has a second variant, NAME_textures, for those of a host.
macro(add_image_kernel name source)
  add_kernel(${name} ${source} ${ARGN})
  set(texture_flags ${ARGN} -DTEXTURES)
  list(REMOVE_ITEM texture_flags PORTABLE)
  add_kernel(${name}_textures ${source} ${texture_flags})
endmacro()

add_kernel(image_to_tensor image_to_tensor PORTABLE -DTEXTURES)
add_kernel(tensor_to_image tensor_to_image PORTABLE -DTEXTURES)
add_image_kernel(cell_luminance cell_luminance PORTABLE)
add_kernel(exposure exposure PORTABLE)
add_kernel(peak peak PORTABLE)
foreach(real f32 f16)
  set(flags PORTABLE)
  if(real STREQUAL f16)
    list(APPEND flags -DHALF)
  endif()
  foreach(source remap conv pack unpack)
    add_kernel(${source}_${real} ${source} ${flags})
  endforeach()
  add_image_kernel(encode_${real} encode ${flags})
  add_image_kernel(decode_${real} decode ${flags})
  add_image_kernel(conv_decode_${real} conv ${flags} -DDECODE)
endforeach()
# The matrix shapes of backends/gpu/matrix_layout.h.
foreach(shape 16x8 16x16 8x8)
  string(REGEX REPLACE "(.*)x(.*)" "-DBLOCK=\\1;-DCOLUMNS=\\2" flags ${shape})
  foreach(source matrix_probe matrix_conv matrix_peak)
    add_kernel(${source}_${shape} ${source} ${flags})
  endforeach()
  add_image_kernel(matrix_conv_decode_${shape} matrix_conv ${flags} -DDECODE)
endforeach()

add_image_kernel(nss_prepare nss/prepare PORTABLE)
add_image_kernel(nss_resolve nss/resolve PORTABLE)

add_kernel(map tensor/map PORTABLE -fp-mode precise)
foreach(source copy integer_map resample reduce normalize attention depthwise)
  add_kernel(${source} tensor/${source} PORTABLE)
endforeach()
add_kernel(depthwise_int8 tensor/depthwise PORTABLE -DQUANTIZED)
foreach(method tiled sliced)
  add_kernel(${method}_conv tensor/${method}_product PORTABLE)
  add_kernel(${method}_matmul tensor/${method}_product PORTABLE -DMATMUL)
  add_kernel(${method}_conv_int8 tensor/${method}_product PORTABLE -DQUANTIZED)
  add_kernel(${method}_conv_dot tensor/${method}_product PORTABLE -DQUANTIZED -DDOT)
endforeach()
# The grids of backends/gpu/lane_grid.h, by their lanes.
set(grid_32 -DLANES=32 -DACROSS=4 -DROWS=16)
set(grid_8 -DLANES=8 -DACROSS=8 -DROWS=8)
set(halves_32 ${grid_32} -DDEPTH=16)
set(halves_8 ${grid_8} -DDEPTH=8)
set(bytes_32 ${grid_32} -DDEPTH=32 -DQUANTIZED)
set(bytes_8 ${grid_8} -DDEPTH=8 -DQUANTIZED)
foreach(lanes 32 8)
  add_kernel(grid_probe_${lanes} tensor/grid_probe ${halves_${lanes}})
  add_kernel(grid_probe_int8_${lanes} tensor/byte_probe ${bytes_${lanes}})
  add_kernel(grid_attention_${lanes} tensor/matrix_attention ${halves_${lanes}})
  add_kernel(grid_conv_int8_${lanes} tensor/byte_conv ${bytes_${lanes}})
endforeach()
# Lanes, and subgroups in a workgroup.
foreach(size 32x4 32x8 8x4)
  string(REGEX MATCH "(.*)x(.*)" matched ${size})
  set(halves ${halves_${CMAKE_MATCH_1}} -DSUBGROUPS=${CMAKE_MATCH_2})
  add_kernel(grid_conv_${size} tensor/matrix_product ${halves})
  add_kernel(grid_matmul_${size} tensor/matrix_product ${halves} -DMATMUL)
endforeach()

list(JOIN kernel_names "," name_list)
add_custom_command(OUTPUT ${kernel_folder}/kernel_table.inc VERBATIM
  DEPENDS ${kernel_files} ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake
  COMMAND ${CMAKE_COMMAND} -DNAMES=${name_list} -DFOLDER=${kernel_folder} -DOUTPUT=${kernel_folder}/kernel_table.inc
    -P ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake)

add_library(midframe_gpu OBJECT
  conv_weights.cpp
  executor/blocking_runs.cpp
  executor/conversions.cpp
  executor/device_buffer.cpp
  executor/executor.cpp
  executor/frames_in_flight.cpp
  executor/hazards.cpp
  executor/job_bindings.cpp
  executor/pacer.cpp
  executor/plan_encoder.cpp
  executor/staging.cpp
  executor/transfers.cpp
  executor/weights.cpp
  executor/working_memory.cpp
  gpu_device.cpp
  kernel.cpp
  lane_grid.cpp
  matrix_conv.cpp
  matrix_layout.cpp
  nss_stages.cpp
  parameters.cpp
  portable_conv.cpp
  probes.cpp
  program.cpp
  spirv.cpp
  target.cpp
  tensor/attention.cpp
  tensor/byte_conv.cpp
  tensor/conv.cpp
  tensor/conv_launch.cpp
  tensor/elementwise.cpp
  tensor/launches.cpp
  tensor/matmul.cpp
  tensor/rows.cpp
  tensor/tiles.cpp
  tensor/walk.cpp
  ${kernel_folder}/kernel_table.inc)
target_include_directories(midframe_gpu SYSTEM PRIVATE ${kernel_folder})
target_link_libraries(midframe_gpu PRIVATE midframe_internal)

if(MIDFRAME_WEBGPU)
  list(FILTER kernel_files INCLUDE REGEX "[.]wgsl$")
  list(JOIN kernel_files "," file_list)
  add_custom_command(OUTPUT ${kernel_folder}/wgsl_table.inc VERBATIM
    DEPENDS ${kernel_files} ${PROJECT_SOURCE_DIR}/cmake/EmbedWgsl.cmake
    COMMAND ${CMAKE_COMMAND} -DFILES=${file_list} -DOUTPUT=${kernel_folder}/wgsl_table.inc
      -P ${PROJECT_SOURCE_DIR}/cmake/EmbedWgsl.cmake)
  add_custom_target(midframe_wgsl DEPENDS ${kernel_folder}/wgsl_table.inc)
  add_dependencies(midframe_gpu midframe_wgsl)
  target_sources(midframe_gpu PRIVATE wgsl.cpp ${kernel_folder}/wgsl_table.inc)
endif()
midframe_unity_build(midframe_gpu)
