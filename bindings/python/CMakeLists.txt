# As part of Midframe's build this lays the package out in the build folder, for the tests. As a project of its
# own it is the wheel, which carries the installed Midframe in MIDFRAME_PREFIX.
cmake_minimum_required(VERSION 3.25)

if(SKBUILD)
  if(NOT MIDFRAME_PREFIX)
    # None was named, so ./dev builds one. Its compiler then serves here too, and the system needs none.
    set(dev ${CMAKE_CURRENT_LIST_DIR}/../../dev)
    set(MIDFRAME_PREFIX ${CMAKE_CURRENT_BINARY_DIR}/native)
    file(REMOVE_RECURSE ${MIDFRAME_PREFIX})
    set(outside_pip ${CMAKE_COMMAND} -E env --unset=PYTHONPATH)
    execute_process(COMMAND ${outside_pip} ${dev} package --prefix ${MIDFRAME_PREFIX} COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${dev} exec sh -c "command -v g++" OUTPUT_VARIABLE CMAKE_CXX_COMPILER
      OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  endif()
  project(midframe_python LANGUAGES CXX)
  find_package(midframe REQUIRED PATHS ${MIDFRAME_PREFIX} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(NOT nanobind_ROOT)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
    OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind 2.5 CONFIG REQUIRED NO_CMAKE_FIND_ROOT_PATH)
if(MINGW)
  add_compile_definitions(MS_WIN64)  # Python's headers define it for MSVC only.
endif()
# nanobind has the stable ABI from Python 3.12 on, and ignores the wish before.
nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS core.cpp cuda_arrays.cpp gil.cpp)
if(NOT MSVC)
  set_source_files_properties(gil.cpp PROPERTIES COMPILE_OPTIONS -fno-exceptions)
endif()
# Warnings and lint are for our own code.
get_target_property(runtime _core LINK_LIBRARIES)
list(FILTER runtime INCLUDE REGEX ^nanobind-static)
set_target_properties(${runtime} PROPERTIES COMPILE_WARNING_AS_ERROR OFF EXPORT_COMPILE_COMMANDS OFF)
target_compile_features(_core PRIVATE cxx_std_20)
set_target_properties(_core PROPERTIES CXX_SCAN_FOR_MODULES OFF INSTALL_RPATH "$ORIGIN/_native/lib")
target_link_libraries(_core PRIVATE midframe::midframe)
if(LINUX)
  target_link_options(_core PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
elseif(MINGW)
  target_link_options(_core PRIVATE -static -s)
  set_target_properties(_core PROPERTIES SUFFIX .pyd)  # nanobind asks the interpreter, which may be Linux's.
  # So does CMake, which then adds Linux's libraries.
  set_target_properties(Python::Module PROPERTIES INTERFACE_LINK_LIBRARIES "${Python_LIBRARIES}")
  if(TARGET Python::SABIModule)
    set_target_properties(Python::SABIModule PROPERTIES INTERFACE_LINK_LIBRARIES "${Python_SABI_LIBRARY}")
  endif()
endif()

if(SKBUILD AND WIN32)
  install(TARGETS _core LIBRARY DESTINATION midframe)
  install(DIRECTORY ${MIDFRAME_PREFIX}/bin ${MIDFRAME_PREFIX}/share DESTINATION midframe/_native
    REGEX "OpenImageDenoise|oidnDenoise|noisy.exr" EXCLUDE)
elseif(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION midframe)
  # conda-forge's compiler adds its own folder to every search path.
  install(CODE "file(RPATH_SET FILE \"\${CMAKE_INSTALL_PREFIX}/midframe/$<TARGET_FILE_NAME:_core>\"
    NEW_RPATH \"$ORIGIN/_native/lib\")")
  # A wheel holds no links.
  install(FILES $<TARGET_FILE:midframe::midframe> DESTINATION midframe/_native/lib
    RENAME $<TARGET_SONAME_FILE_NAME:midframe::midframe>)
  install(PROGRAMS ${MIDFRAME_PREFIX}/bin/midframe DESTINATION midframe/_native/bin)
  install(DIRECTORY ${MIDFRAME_PREFIX}/lib/midframe DESTINATION midframe/_native/lib OPTIONAL)
  install(DIRECTORY ${MIDFRAME_PREFIX}/share/midframe ${MIDFRAME_PREFIX}/share/doc DESTINATION midframe/_native/share
    PATTERN noisy.exr EXCLUDE)
else()
  set(package ${CMAKE_CURRENT_BINARY_DIR}/midframe)
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(MAKE_DIRECTORY ${package}/_native)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin ${package}/_native/bin SYMBOLIC)
  file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/midframe CONFIGURE_DEPENDS midframe/*.py*)
  foreach(source IN LISTS sources)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/midframe/${source} ${package}/${source} SYMBOLIC)
  endforeach()
endif()
