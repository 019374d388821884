# libFuzzer targets for the model readers. A project of its own, because it needs Clang; see run.sh.
cmake_minimum_required(VERSION 3.25)
project(midframe_fuzzers LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(nlohmann_json 3 REQUIRED)
cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  ${root}/src/base/files.cpp ${root}/src/formats/*.cpp ${root}/src/graph/*.cpp ${root}/src/plan/*.cpp)
list(FILTER sources EXCLUDE REGEX "absent\\.cpp$")
add_library(readers STATIC ${sources})
target_include_directories(readers PUBLIC ${root}/src ${root}/tests)
target_compile_options(readers PUBLIC -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS
  -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
target_link_options(readers PUBLIC -fsanitize=fuzzer-no-link,address,undefined)
target_link_libraries(readers PUBLIC nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

foreach(kind IN ITEMS Onnx Safetensors Tza Vgf)
  string(TOLOWER ${kind} name)
  add_executable(fuzz_${name} model_fuzzer.cpp)
  target_compile_definitions(fuzz_${name} PRIVATE MIDFRAME_FUZZED=k${kind})
  target_link_libraries(fuzz_${name} PRIVATE readers)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()

add_executable(vgf_seed vgf_seed.cpp ../support/vgf_writer.cpp)
target_link_libraries(vgf_seed PRIVATE readers)
