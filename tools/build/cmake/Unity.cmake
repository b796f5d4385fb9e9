# Compiles the files of a folder as one. Most of a small file's time goes into the standard, JSON
# and test headers, and into the templates that its neighbours instantiate as well.
#
# CMake's own UNITY_BUILD leaves out any file that has options, and a subproject's files all do.

# isobit_join(LIST NAME [BY_FOLDER] [EXCEPT REGEX]) replaces the .cpp files in LIST by unity/NAME.cpp,
# which includes them, or by one such file for each folder. Their private names must then differ.
function(isobit_join list name)
  cmake_parse_arguments(PARSE_ARGV 2 arg BY_FOLDER EXCEPT "")
  if(NOT ISOBIT_UNITY)
    return()
  endif()
  set(result "")
  set(groups "")
  foreach(source IN LISTS ${list})
    get_filename_component(source ${source} ABSOLUTE)
    # Highway reads its headers once for each target, which works once in a file.
    file(STRINGS ${source} vector_code REGEX "^#define ISOBIT_VECTOR_CODE")
    if(vector_code OR NOT source MATCHES "\\.cpp$" OR (arg_EXCEPT AND source MATCHES "${arg_EXCEPT}"))
      list(APPEND result ${source})
      continue()
    endif()
    set(group ${name})
    if(arg_BY_FOLDER)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(GET folder FILENAME folder)
      set(group ${name}.${folder})
    endif()
    list(APPEND groups ${group})
    string(APPEND text_${group} "#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n")
  endforeach()
  list(REMOVE_DUPLICATES groups)
  foreach(group IN LISTS groups)
    set(joined ${PROJECT_BINARY_DIR}/unity/${group}.cpp)
    file(CONFIGURE OUTPUT ${joined} CONTENT "${text_${group}}" @ONLY)
    list(APPEND result ${joined})
  endforeach()
  set(${list} ${result} PARENT_SCOPE)
endfunction()

if(ISOBIT_UNITY AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # It takes an included file for a header, whose private types would differ between its users.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
endif()
