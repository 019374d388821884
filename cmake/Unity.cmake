# Unity builds. Most sources are short, so parsing and instantiating the standard library again for each one
# would be half of the build's time, and of the linter's.

set(MIDFRAME_UNITY_BATCH 32)  # Most folders whole: a further batch costs as much as several sources.

# Compiles the C++ sources of each folder of the targets in batches. Names that are private to a source must
# therefore be unique in its folder. CMake leaves out a source that has compile options of its own.
function(midframe_unity_build)
  foreach(target IN LISTS ARGN)
    # Relative includes let checkouts share a compiler cache.
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
    # GCC takes an included source for a header, where a type from an unnamed namespace would be a fault.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "[.]cpp$")
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source NORMALIZE OUTPUT_VARIABLE path)
      cmake_path(RELATIVE_PATH path)
      cmake_path(GET path PARENT_PATH folder)
      string(MAKE_C_IDENTIFIER "${folder}" folder)
      list(LENGTH seen_${target}_${folder} count)
      list(APPEND seen_${target}_${folder} ${source})
      math(EXPR batch "${count} / ${MIDFRAME_UNITY_BATCH}")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${batch})
    endforeach()
  endforeach()
endfunction()
