# The command's own code for reading and writing frames, for the demo. The page decodes EXR and PNG for it.
cmake_path(SET tool NORMALIZE ${src}/../apps/midframe)
file(GLOB sources CONFIGURE_DEPENDS ${tool}/image/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(exr_.*|icc|jpeg.*|png|replacement|tiff_.*)[.]cpp$")
add_executable(frames EXCLUDE_FROM_ALL ${sources} ${tool}/alpha/mirror.cpp ${tool}/alpha/straight_color.cpp
  ${tool}/denoise/encode_frame.cpp ${tool}/denoise/light_passes.cpp ${tool}/denoise/read_frame.cpp
  ${tool}/denoise/straight_target.cpp ${tool}/support/text.cpp ${tool}/support/wildcards.cpp
  frame_api.cpp page_codecs.cpp page_icc.cpp)
set(MIDFRAME_UNITY_BATCH 32)
midframe_unity_build(frames)
target_include_directories(frames PRIVATE ${tool} .)
target_compile_options(frames PRIVATE -Os -include float_from_chars.h)
target_link_libraries(frames PRIVATE core embind)
target_compile_definitions(frames PRIVATE IMATH_HALF_NO_LOOKUP_TABLE)
# What only the command's own codecs call, such as libexif, stays undefined.
target_link_options(frames PRIVATE -O1 -fwasm-exceptions -sEXPORT_ES6 -sENVIRONMENT=web -sFILESYSTEM=0
  -sMALLOC=emmalloc -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=2GB -sSTACK_SIZE=1MB
  -sERROR_ON_UNDEFINED_SYMBOLS=0 -sWARN_ON_UNDEFINED_SYMBOLS=0 -Wno-version-check)
