# The kernels on standard matrices, with this folder's module in the place of the library's.
set(kernel_folder ${CMAKE_CURRENT_BINARY_DIR})
set(library_kernels ${PROJECT_SOURCE_DIR}/src/backends/gpu/kernels)
set(kernel_paths ${CMAKE_CURRENT_SOURCE_DIR} ${library_kernels} ${library_kernels}/standard ${library_kernels}/tensor
  ${PROJECT_SOURCE_DIR}/src/effects/common/kernels ${PROJECT_SOURCE_DIR}/src/effects/denoise/kernels)
add_kernel(standard_probe standard_probe)
add_kernel(standard_probe_int8 standard_probe -DQUANTIZED)
add_kernel(standard_conv standard_conv -DHALF)
add_kernel(standard_conv_decode standard_conv -DHALF -DEPILOGUE)
add_kernel(standard_product_conv tensor/standard_product -DHALVES)
add_kernel(standard_product_conv_int8 tensor/standard_product -DQUANTIZED)
add_kernel(standard_product_matmul tensor/standard_product -DHALVES -DMATMUL)
add_kernel(standard_attention tensor/standard_attention -DHALVES)
add_custom_target(midframe_emulated_kernels DEPENDS ${kernel_files})
add_dependencies(midframe_test_support midframe_emulated_kernels)
target_sources(midframe_test_support PRIVATE emulated_device.cpp)
set_property(SOURCE emulated_device.cpp TARGET_DIRECTORY midframe_test_support
  PROPERTY COMPILE_DEFINITIONS VK_NO_PROTOTYPES EMULATED_KERNELS="${kernel_folder}")
