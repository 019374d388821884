find_program(MIDFRAME_SLANGC slangc HINTS $ENV{VULKAN_SDK}/bin REQUIRED)
find_program(MIDFRAME_SPIRV_OPT spirv-opt HINTS $ENV{VULKAN_SDK}/bin REQUIRED)
find_program(MIDFRAME_PYTHON3 NAMES python3 python REQUIRED)
find_path(MIDFRAME_BOOST_INCLUDE_DIR boost/beast/zlib/inflate_stream.hpp REQUIRED)
set(MIDFRAME_KERNEL_LAUNCHER "" CACHE STRING "A command that runs slangc and spirv-opt, such as a cache")

set(kernel_folder ${PROJECT_BINARY_DIR}/kernels)
file(MAKE_DIRECTORY ${kernel_folder})
set(kernel_files "")
set(kernel_paths ${CMAKE_CURRENT_SOURCE_DIR}/kernels ${CMAKE_CURRENT_SOURCE_DIR}/kernels/standard
  ${CMAKE_CURRENT_SOURCE_DIR}/kernels/tensor)

# add_kernel(NAME SOURCE [PORTABLE] -DMACRO...): SPIR-V always, and WGSL too for a portable kernel. WGSL has one
# variant for buffers and textures, which halves what a page loads and compiles. SOURCE and its modules are looked
# for in `kernel_paths`.
function(add_kernel name source)
  # A device tries the probes when it opens, whatever it will run.
  if(NOT MIDFRAME_GRAPHS AND source MATCHES "^tensor/" AND NOT source MATCHES probe)
    return()
  endif()
  cmake_parse_arguments(kernel "PORTABLE" "" "" ${ARGN})
  set(base ${kernel_folder}/${name})
  foreach(path IN LISTS kernel_paths)
    if(EXISTS ${path}/${source}.slang)
      set(input ${path}/${source}.slang)
    endif()
    list(APPEND search -I ${path})
  endforeach()
  # 41012 only says which SPIR-V capabilities a kernel needs beyond the profile. 39001 is about a binding that
  # is seen as two types, and 41017 about shared memory that another module writes.
  set(slangc ${MIDFRAME_KERNEL_LAUNCHER} ${MIDFRAME_SLANGC} ${input} ${kernel_UNPARSED_ARGUMENTS} ${search}
    -entry main -O0 -Wno-41012 -Wno-39001 -Wno-41017 -warnings-as-errors all)
  set(outputs ${base}.spv)
  if(kernel_PORTABLE)
    list(APPEND outputs ${base}.wgsl)
    set(translate COMMAND ${slangc} -DWGSL -DTEXTURES -target wgsl -o ${base}.wgsl)
  endif()
  add_custom_command(OUTPUT ${outputs} DEPENDS ${input} DEPFILE ${base}.d VERBATIM
    COMMAND ${slangc} -target spirv -profile spirv_1_5 -o ${base}.spv -depfile ${base}.d
    COMMAND ${MIDFRAME_KERNEL_LAUNCHER} ${MIDFRAME_SPIRV_OPT} --target-env=vulkan1.2
      -Oconfig=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kernels/spirv-opt.flags ${base}.spv -o ${base}.spv
    ${translate}
    COMMENT "Compiling kernel ${name}")
  set(kernel_files ${kernel_files} ${outputs} PARENT_SCOPE)
endfunction()

# A kernel that reads or writes the caller's images has a second variant, NAME_textures, for those of a host.
macro(add_image_kernel name source)
  add_kernel(${name} ${source} ${ARGN})
  set(texture_flags ${ARGN} -DTEXTURES)
  list(REMOVE_ITEM texture_flags PORTABLE)
  add_kernel(${name}_textures ${source} ${texture_flags})
endmacro()

# The flags of a kernel's variants, by the ends of their names. The matrix shapes are those of matrix_layout.h.
set(flags_f32 PORTABLE)
set(flags_f16 PORTABLE -DHALF)
set(flags_16x8 -DBLOCK=16 -DCOLUMNS=8)
set(flags_16x16 -DBLOCK=16 -DCOLUMNS=16)
set(flags_8x8 -DBLOCK=8 -DCOLUMNS=8)
set(precisions f32 f16)
set(matrix_shapes 16x8 16x16 8x8)

# The convolutions that end in the image operator NAME, which is the module image_epilogue.
macro(add_epilogue_kernels name)
  foreach(real IN LISTS precisions)
    add_image_kernel(conv_${name}_${real} conv ${flags_${real}} -DEPILOGUE)
  endforeach()
  foreach(shape IN LISTS matrix_shapes)
    add_image_kernel(matrix_conv_${name}_${shape} matrix_conv ${flags_${shape}} -DEPILOGUE)
  endforeach()
  add_image_kernel(standard_conv_${name} standard_conv ${flags_f16} -DEPILOGUE)
endmacro()

add_kernel(image_to_tensor image_to_tensor PORTABLE -DTEXTURES)
add_kernel(tensor_to_image tensor_to_image PORTABLE -DTEXTURES)
add_kernel(peak peak PORTABLE)
foreach(real IN LISTS precisions)
  foreach(source remap conv starter_conv winograd_conv pack unpack)
    add_kernel(${source}_${real} ${source} ${flags_${real}})
  endforeach()
endforeach()
foreach(shape IN LISTS matrix_shapes)
  foreach(source matrix_probe matrix_conv)
    add_kernel(${source}_${shape} ${source} ${flags_${shape}})
    if(shape MATCHES "x8")
      add_kernel(${source}_half_sums_${shape} ${source} ${flags_${shape}} -DHALF_SUMS)
    endif()
  endforeach()
endforeach()
add_kernel(matrix_peak matrix_peak ${flags_16x16})
foreach(source standard_probe standard_conv)
  add_kernel(${source} ${source} ${flags_f16})
  add_kernel(${source}_half_sums ${source} ${flags_f16} -DHALF_SUMS)
endforeach()
add_kernel(standard_probe_int8 standard_probe PORTABLE -DQUANTIZED)

foreach(source map roi_align)
  add_kernel(${source} tensor/${source} PORTABLE -fp-mode precise)
endforeach()
foreach(source copy integer_map resample reduce normalize attention depthwise deformed_windows recurrence)
  add_kernel(${source} tensor/${source} PORTABLE)
endforeach()
foreach(source top_k non_zero invert)
  add_kernel(${source} tensor/${source} PORTABLE)
endforeach()
add_kernel(top_k_merge tensor/top_k PORTABLE -DMERGE)
add_kernel(suppress tensor/suppress PORTABLE -fp-mode precise)
add_kernel(depthwise_int8 tensor/depthwise PORTABLE -DQUANTIZED)
foreach(method tiled sliced)
  add_kernel(${method}_conv tensor/${method}_product PORTABLE)
  add_kernel(${method}_matmul tensor/${method}_product PORTABLE -DMATMUL)
  add_kernel(${method}_conv_int8 tensor/${method}_product PORTABLE -DQUANTIZED)
  add_kernel(${method}_conv_dot tensor/${method}_product PORTABLE -DQUANTIZED -DDOT)
endforeach()
add_kernel(patch_conv tensor/patch_conv PORTABLE)
add_kernel(patch_conv_int8 tensor/patch_conv PORTABLE -DQUANTIZED)
add_kernel(patch_conv_dot tensor/patch_conv PORTABLE -DQUANTIZED -DDOT)
add_kernel(standard_product_conv tensor/standard_product PORTABLE -DHALVES)
add_kernel(standard_product_conv_int8 tensor/standard_product PORTABLE -DQUANTIZED)
add_kernel(standard_product_matmul tensor/standard_product PORTABLE -DHALVES -DMATMUL)
add_kernel(standard_attention tensor/standard_attention PORTABLE -DHALVES)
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

# Each effect lists its own kernels.
file(GLOB effect_lists CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/effects/*/kernels/list.cmake)
foreach(list IN LISTS effect_lists)
  block(SCOPE_FOR VARIABLES PROPAGATE kernel_files)
    cmake_path(GET list PARENT_PATH folder)
    list(APPEND kernel_paths ${PROJECT_SOURCE_DIR}/src/effects/common/kernels ${folder})
    include(${list})
  endblock()
endforeach()

set(embedded ${kernel_files})
# Only the npm package has WebGPU's matrices, and the kernels that it starts with.
list(FILTER embedded EXCLUDE REGEX "/standard_[^/]*[.]wgsl$|/starter_[^/]*$")
if(NOT MIDFRAME_WEBGPU)
  list(FILTER embedded EXCLUDE REGEX "[.]wgsl$")
endif()
set(embed ${PROJECT_SOURCE_DIR}/cmake/embed_kernels.py)
add_custom_command(OUTPUT ${kernel_folder}/kernel_table.inc DEPENDS ${embedded} ${embed} VERBATIM
  COMMAND ${MIDFRAME_PYTHON3} -I ${embed} ${kernel_folder}/kernel_table.inc ${embedded})

add_library(midframe_gpu OBJECT
  conv_weights.cpp
  embedded_kernels.cpp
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
  matrix_weights.cpp
  parameters.cpp
  portable_conv.cpp
  probes.cpp
  program.cpp
  standard_conv.cpp
  standard_shape.cpp
  starter_conv.cpp
  target.cpp
  tensor/attention.cpp
  tensor/byte_conv.cpp
  tensor/conv.cpp
  tensor/conv_launch.cpp
  tensor/elementwise.cpp
  tensor/launches.cpp
  tensor/matmul.cpp
  tensor/patch_conv.cpp
  tensor/recurrence.cpp
  tensor/rows.cpp
  tensor/sampling.cpp
  tensor/selection.cpp
  tensor/tiles.cpp
  tensor/walk.cpp
  winograd_conv.cpp
  ${kernel_folder}/kernel_table.inc)
target_include_directories(midframe_gpu SYSTEM PRIVATE ${kernel_folder} ${MIDFRAME_BOOST_INCLUDE_DIR})
target_link_libraries(midframe_gpu PRIVATE midframe_internal)
# Boost's inflate is all in headers, so the library links nothing more. A changed kernel rebuilds only this source.
set_source_files_properties(embedded_kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(MIDFRAME_WEBGPU)
  list(FILTER kernel_files INCLUDE REGEX "[.]wgsl$")
  list(FILTER embedded INCLUDE REGEX "[.]wgsl$")
  list(JOIN embedded "," file_list)
  add_custom_command(OUTPUT ${kernel_folder}/wgsl_table.inc VERBATIM
    DEPENDS ${kernel_files} ${PROJECT_SOURCE_DIR}/cmake/DescribeWgsl.cmake
    COMMAND ${CMAKE_COMMAND} -DFILES=${file_list} -DOUTPUT=${kernel_folder}/wgsl_table.inc
      -P ${PROJECT_SOURCE_DIR}/cmake/DescribeWgsl.cmake)
  add_custom_target(midframe_wgsl DEPENDS ${kernel_folder}/wgsl_table.inc)
  add_dependencies(midframe_gpu midframe_wgsl)
  target_sources(midframe_gpu PRIVATE wgsl.cpp ${kernel_folder}/wgsl_table.inc)
endif()
midframe_unity_build(midframe_gpu)
