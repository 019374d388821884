find_package(Python3 REQUIRED COMPONENTS Interpreter)

set(environment MIDFRAME_LIBRARY=$<TARGET_SONAME_FILE:midframe> MIDFRAME_DROP_IN=$<TARGET_FILE:midframe_drop_in>
  CC=${CMAKE_C_COMPILER} NM=${CMAKE_NM})
add_test(NAME abi COMMAND Python3::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(abi PROPERTIES ENVIRONMENT "${environment}")

add_custom_target(abi_record
  COMMAND ${CMAKE_COMMAND} -E env ${environment} $<TARGET_FILE:Python3::Interpreter> -B ${CMAKE_CURRENT_SOURCE_DIR}/abi.py
  DEPENDS midframe midframe_drop_in)
