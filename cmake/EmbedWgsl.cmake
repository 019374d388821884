# cmake -DFILES=a.wgsl,b.wgsl -DOUTPUT=... -P EmbedWgsl.cmake
# Writes the table that gpu/wgsl.cpp includes.
string(REPLACE "," ";" files "${FILES}")
file(WRITE ${OUTPUT} "using namespace std::string_view_literals;\nconstexpr Source kSources[] = {\n")
foreach(path IN LISTS files)
  cmake_path(GET path STEM name)
  file(READ ${path} text)
  string(REGEX REPLACE "\n[ \n]+" "\n" text "${text}")
  file(APPEND ${OUTPUT} "{\"${name}\", R\"wgsl(${text})wgsl\"sv},\n")
endforeach()
file(APPEND ${OUTPUT} "};\n")
