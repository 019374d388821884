# Compiles the list of standard weights into the tool, and has the tool put those files beside the library.

set(MIDFRAME_WEIGHTS_SOURCE "" CACHE PATH "A folder, or an Open Image Denoise library, that holds the weights")
set(MIDFRAME_WEIGHTS_URL "" CACHE STRING "A mirror to download the weights from, if they must be downloaded")

set(weights_list ${PROJECT_SOURCE_DIR}/data/oidn-weights.txt)
set(weights_directory ${PROJECT_BINARY_DIR}/share/midframe/weights)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${weights_list})

file(STRINGS ${weights_list} lines)
set(catalogue "")
set(weights_files "")
foreach(line IN LISTS lines)
  if(NOT line MATCHES "^([0-9a-f]+) ([0-9]+) ([a-z_]+\\.tza)$")
    message(FATAL_ERROR "${weights_list}: expected a hash, a size and a name: ${line}")
  endif()
  string(APPEND catalogue "{\"${CMAKE_MATCH_1}\", ${CMAKE_MATCH_2}, \"${CMAKE_MATCH_3}\"},\n")
  list(APPEND weights_files ${weights_directory}/${CMAKE_MATCH_3})
endforeach()
file(CONFIGURE OUTPUT weights_catalogue.inc CONTENT "${catalogue}")

find_package(OpenImageDenoise CONFIG QUIET)
set(oidn_library "")
if(TARGET OpenImageDenoise)
  set(oidn_library $<TARGET_FILE:OpenImageDenoise>)
endif()

# The tool is no dependency of these files, so that rebuilding it does not run this again.
add_custom_command(
  OUTPUT ${weights_files}
  COMMAND ${CMAKE_COMMAND}
    -DTOOL=$<TARGET_FILE:midframe_tool>
    -DDIRECTORY=${weights_directory}
    -DUSER_SOURCE=${MIDFRAME_WEIGHTS_SOURCE}
    -DOIDN_LIBRARY=${oidn_library}
    -DBASE_URL=${MIDFRAME_WEIGHTS_URL}
    -P ${CMAKE_CURRENT_LIST_DIR}/ProvideWeights.cmake
  COMMAND ${CMAKE_COMMAND} -E touch_nocreate ${weights_files}
  DEPENDS ${weights_list}
  COMMENT "Gathering the denoiser's weights"
  VERBATIM)
add_custom_target(midframe_ready ALL DEPENDS ${weights_files})
add_dependencies(midframe_ready midframe_tool)
install(FILES ${weights_files} DESTINATION share/midframe/weights)
