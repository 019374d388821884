find_package(Python3 REQUIRED COMPONENTS Interpreter)

set(environment
  MIDFRAME_DROP_IN=$<TARGET_FILE:midframe_drop_in>
  MIDFRAME_ORIGINAL_OIDN=$<TARGET_FILE:OpenImageDenoise>
  MIDFRAME_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache)
add_executable(throwing_host throwing_host.cpp)
target_link_libraries(throwing_host PRIVATE OpenImageDenoise)
set_target_properties(throwing_host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/helpers)
if(MIDFRAME_SANITIZE)
  # As real hosts are. The check of function types would also refuse its error function, whose code is an int by
  # another name.
  target_compile_options(throwing_host PRIVATE -fno-sanitize=all)
  target_link_options(throwing_host PRIVATE -fno-sanitize=all)
endif()
add_library(posing_vulkan MODULE posing_vulkan.c)
target_include_directories(posing_vulkan SYSTEM PRIVATE ${Vulkan_INCLUDE_DIRS})
target_link_libraries(posing_vulkan PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(posing_vulkan PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/helpers)

foreach(topic IN ITEMS calls hosts pictures programs)
  add_test(NAME drop_in_${topic}
    COMMAND Python3::Interpreter -B -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
  set_tests_properties(drop_in_${topic} PROPERTIES ENVIRONMENT "${environment}")
endforeach()
