# The driver that ./dev gives the quick tests where there is no GPU.
find_library(MIDFRAME_LAVAPIPE vulkan_lvp)
if(NOT MIDFRAME_LAVAPIPE)
  return()
endif()

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/helpers)
add_library(quick_lavapipe MODULE as_swiftshader.cpp driver.cpp llvm_passes.cpp shader_cache.cpp)
# The cache lies beside lavapipe, so that checkouts share it and it ends with the environment.
target_compile_definitions(quick_lavapipe PRIVATE VK_NO_PROTOTYPES MIDFRAME_LAVAPIPE="${MIDFRAME_LAVAPIPE}"
  MIDFRAME_LAVAPIPE_CACHE="${MIDFRAME_LAVAPIPE}.shaders")
target_compile_options(quick_lavapipe PRIVATE -O1)
target_link_options(quick_lavapipe PRIVATE LINKER:-z,nodelete)  # Its tables outlast an instance.
midframe_seal(quick_lavapipe ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)  # A browser brings an older C++ library.
# As a dependency, lavapipe looks for LLVM's functions here first.
target_link_libraries(quick_lavapipe PRIVATE Vulkan::Headers ${CMAKE_DL_LIBS}
  -Wl,--push-state,--no-as-needed ${MIDFRAME_LAVAPIPE} -Wl,--pop-state)
midframe_unity_build(quick_lavapipe)
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/helpers/quick_lvp.json CONTENT
  [[{"file_format_version": "1.0.1", "ICD": {"api_version": "1.4.0", "library_path": "$<TARGET_FILE:quick_lavapipe>"}}]])

add_library(swiftshader_redirect MODULE swiftshader_redirect.c)
target_compile_definitions(swiftshader_redirect PRIVATE _GNU_SOURCE)
