# The target midframe_weights puts the denoiser's standard weights where the library looks for them.

set(MIDFRAME_WEIGHTS_SOURCE "" CACHE PATH "A folder, or an Open Image Denoise library, that holds the weights")
set(MIDFRAME_WEIGHTS_URL "" CACHE STRING "A mirror to download the weights from, if they must be downloaded")

set(weights_list ${PROJECT_SOURCE_DIR}/data/oidn-weights.txt)
set(weights_directory ${PROJECT_BINARY_DIR}/share/midframe/weights)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${weights_list})

file(STRINGS ${weights_list} lines)
foreach(line IN LISTS lines)
  if(NOT line MATCHES "^([0-9a-f]+) ([0-9]+) ([a-z_]+\\.tza)$")
    message(FATAL_ERROR "${weights_list}: expected a hash, a size and a name: ${line}")
  endif()
  string(APPEND midframe_weights_catalogue "{\"${CMAKE_MATCH_1}\", ${CMAKE_MATCH_2}, \"${CMAKE_MATCH_3}\"},\n")
  list(APPEND midframe_weights_sizes ${CMAKE_MATCH_2})
  list(APPEND midframe_weights_files ${weights_directory}/${CMAKE_MATCH_3})
endforeach()

if(NOT MIDFRAME_WEIGHTS)
  add_custom_target(midframe_weights)
  return()
endif()

# Intel's repository, at the commit that the hashes come from.
set(weights_url https://media.githubusercontent.com/media/RenderKit/oidn-weights/28883d1769d5930e13cf7f1676dd852bd81ed9e7)
if(MIDFRAME_WEIGHTS_URL)
  string(REGEX REPLACE "/$" "" weights_url ${MIDFRAME_WEIGHTS_URL})
endif()
find_library(MIDFRAME_OIDN_LIBRARY OpenImageDenoise)
set(carver "")
if(NOT CMAKE_CROSSCOMPILING)
  add_executable(midframe_carve_weights EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/carve_weights.cpp)
  set_target_properties(midframe_carve_weights PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/helpers)
  set(carver $<TARGET_FILE:midframe_carve_weights>)
endif()

add_custom_command(
  OUTPUT ${midframe_weights_files}
  COMMAND ${CMAKE_COMMAND}
    -DLIST=${weights_list}
    -DDIRECTORY=${weights_directory}
    -DCARVER=${carver}
    -DUSER_SOURCE=${MIDFRAME_WEIGHTS_SOURCE}
    -DOIDN_LIBRARY=$<$<BOOL:${MIDFRAME_OIDN_LIBRARY}>:${MIDFRAME_OIDN_LIBRARY}>
    -DBASE_URL=${weights_url}
    -P ${CMAKE_CURRENT_LIST_DIR}/GatherWeights.cmake
  COMMAND ${CMAKE_COMMAND} -E touch_nocreate ${midframe_weights_files}
  DEPENDS ${weights_list}
  COMMENT "Gathering the denoiser's weights"
  VERBATIM)
add_custom_target(midframe_weights DEPENDS ${midframe_weights_files})
install(FILES ${midframe_weights_files} DESTINATION share/midframe/weights COMPONENT runtime)
