add_library(midframe INTERFACE)
add_library(midframe::midframe ALIAS midframe)
target_include_directories(midframe INTERFACE ${PROJECT_SOURCE_DIR}/include)
