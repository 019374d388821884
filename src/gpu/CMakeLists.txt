find_program(MIDFRAME_SLANGC slangc HINTS $ENV{VULKAN_SDK}/bin REQUIRED)
find_program(MIDFRAME_SPIRV_OPT spirv-opt HINTS $ENV{VULKAN_SDK}/bin REQUIRED)

set(kernel_folder ${PROJECT_BINARY_DIR}/kernels)
file(MAKE_DIRECTORY ${kernel_folder})
set(kernel_names "")
set(kernel_files "")

# add_kernel(NAME SOURCE [PORTABLE] -DMACRO...): SPIR-V always, and WGSL too for a portable kernel.
function(add_kernel name source)
  cmake_parse_arguments(kernel "PORTABLE" "" "" ${ARGN})
  set(base ${kernel_folder}/${name})
  set(input ${CMAKE_CURRENT_SOURCE_DIR}/kernels/${source}.slang)
  # 41012 only says which SPIR-V capabilities a kernel needs beyond the profile.
  set(slangc ${MIDFRAME_SLANGC} ${input} ${kernel_UNPARSED_ARGUMENTS} -entry main -O0 -Wno-41012 -warnings-as-errors all)
  set(outputs ${base}.spv)
  if(kernel_PORTABLE)
    list(APPEND outputs ${base}.wgsl)
    set(translate COMMAND ${slangc} -DWGSL -target wgsl -o ${base}.wgsl)
  endif()
  add_custom_command(OUTPUT ${outputs} DEPENDS ${input} DEPFILE ${base}.d VERBATIM
    COMMAND ${slangc} -target spirv -profile spirv_1_5 -o ${base}.spv -depfile ${base}.d
    COMMAND ${MIDFRAME_SPIRV_OPT} --target-env=vulkan1.2 -Oconfig=${CMAKE_CURRENT_SOURCE_DIR}/kernels/spirv-opt.flags
      ${base}.spv -o ${base}.spv
    ${translate}
    COMMENT "Compiling kernel ${name}")
  set(kernel_names ${kernel_names} ${name} PARENT_SCOPE)
  set(kernel_files ${kernel_files} ${outputs} PARENT_SCOPE)
endfunction()

add_kernel(cell_luminance cell_luminance PORTABLE)
add_kernel(exposure exposure PORTABLE)
add_kernel(peak peak PORTABLE)
foreach(real f32 f16)
  set(flags PORTABLE)
  if(real STREQUAL f16)
    list(APPEND flags -DHALF)
  endif()
  foreach(source encode decode remap conv)
    add_kernel(${source}_${real} ${source} ${flags})
  endforeach()
  add_kernel(conv_decode_${real} conv ${flags} -DDECODE)
endforeach()
# The matrix shapes of gpu/matrix_layout.h.
foreach(shape 16x8 16x16 8x8)
  string(REGEX REPLACE "(.*)x(.*)" "-DBLOCK=\\1;-DCOLUMNS=\\2" flags ${shape})
  foreach(source matrix_probe matrix_conv matrix_peak)
    add_kernel(${source}_${shape} ${source} ${flags})
  endforeach()
  add_kernel(matrix_conv_decode_${shape} matrix_conv ${flags} -DDECODE)
endforeach()

list(JOIN kernel_names "," name_list)
add_custom_command(OUTPUT ${kernel_folder}/kernel_table.inc VERBATIM
  DEPENDS ${kernel_files} ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake
  COMMAND ${CMAKE_COMMAND} -DNAMES=${name_list} -DFOLDER=${kernel_folder} -DOUTPUT=${kernel_folder}/kernel_table.inc
    -P ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake)

add_library(midframe_gpu OBJECT
  abilities.cpp
  conv_weights.cpp
  hazards.cpp
  kernel.cpp
  matrix_conv.cpp
  matrix_layout.cpp
  parameters.cpp
  portable_conv.cpp
  program.cpp
  ${kernel_folder}/kernel_table.inc)
target_include_directories(midframe_gpu SYSTEM PRIVATE ${kernel_folder})
target_link_libraries(midframe_gpu PRIVATE midframe_internal)
