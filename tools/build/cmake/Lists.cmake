# Lists that are made from the files that exist, so that a new operator needs no entry anywhere.

# Writes OUTPUT with a line FORM for each of ITEMS, which takes the place of \\0.
function(isobit_write_list output form items)
  list(REMOVE_DUPLICATES items)
  list(TRANSFORM items REPLACE ".+" "${form}\n")
  list(JOIN items "" text)
  file(CONFIGURE OUTPUT ${output} CONTENT "${text}" @ONLY)
endfunction()

# Names the folder of each file that PATTERNS find. The names that follow come first, in their order.
function(isobit_list_families output patterns)
  file(GLOB found CONFIGURE_DEPENDS ${patterns})
  list(TRANSFORM found REPLACE "^.*/([^/]+)/[^/]+$" "\\1")
  set(names ${ARGN} ${found})
  isobit_write_list(${output} "ISOBIT_FAMILY(\\0)" "${names}")
endfunction()

# Writes to FOLDER what the library and the command include for the families in ROOTS/ops.
function(isobit_list_operators folder roots)
  list(TRANSFORM roots APPEND /ops/*/description.cpp OUTPUT_VARIABLE patterns)
  # isobit_operator_name keeps the order of the first release.
  isobit_list_families(${folder}/families.inc "${patterns}" lut ngram state gptq mhc quantize matmul)
  foreach(kind cases digests)
    set(files "")
    foreach(root IN LISTS roots)
      file(GLOB found CONFIGURE_DEPENDS RELATIVE ${root} ${root}/ops/*/${kind}.inc)
      list(APPEND files ${found})
    endforeach()
    isobit_write_list(${folder}/listed_${kind}.inc "#include \"\\0\"" "${files}")
  endforeach()
endfunction()
