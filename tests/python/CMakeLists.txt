find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_test(NAME python
  COMMAND Python3::Interpreter -B -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set(environment MIDFRAME_TOOL=$<TARGET_FILE:midframe_tool> MIDFRAME_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache
  PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/cli)
set_tests_properties(python PROPERTIES ENVIRONMENT "${environment}")
