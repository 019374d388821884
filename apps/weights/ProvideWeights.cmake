# Run at build time. Fills DIRECTORY from USER_SOURCE, then OIDN_LIBRARY, then the network, stopping as soon
# as it is complete. TOOL checks every hash.
cmake_minimum_required(VERSION 3.25)

function(is_complete result)
  execute_process(COMMAND "${TOOL}" models list --directory "${DIRECTORY}" --json
    OUTPUT_VARIABLE report COMMAND_ERROR_IS_FATAL ANY)
  if(report MATCHES "\"state\": \"(missing|damaged)\"")
    set(${result} FALSE PARENT_SCOPE)
  else()
    set(${result} TRUE PARENT_SCOPE)
  endif()
endfunction()

is_complete(complete)
foreach(source IN ITEMS "${USER_SOURCE}" "${OIDN_LIBRARY}")
  if(NOT complete AND NOT source STREQUAL "")
    execute_process(COMMAND "${TOOL}" models import --directory "${DIRECTORY}" "${source}")
    is_complete(complete)
  endif()
endforeach()

if(NOT complete)
  if(NOT "${BASE_URL}" STREQUAL "")
    set(mirror --base-url "${BASE_URL}")
  endif()
  execute_process(COMMAND "${TOOL}" models fetch --directory "${DIRECTORY}" ${mirror} RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "The denoiser's weights could not be found or downloaded. Set MIDFRAME_WEIGHTS_SOURCE "
                        "to a folder that holds them, or install Open Image Denoise 2.5.")
  endif()
endif()
