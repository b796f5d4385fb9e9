# Proves that the conformance suite can fail, by planting a fault in the real kernel source.

# Gives a folder that holds a copy of hip/FILE with TO in place of FROM.
function(plant_fault result name file from to)
  set(original ${PROJECT_SOURCE_DIR}/hip/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
  file(READ ${original} text)
  string(REPLACE "${from}" "${to}" mutated "${text}")
  if(mutated STREQUAL text)
    message(FATAL_ERROR "mutant ${name}: hip/${file} no longer contains '${from}'")
  endif()
  set(overlay ${CMAKE_CURRENT_BINARY_DIR}/mutants/${name})
  file(CONFIGURE OUTPUT ${overlay}/${file} CONTENT "@mutated@" @ONLY)
  set(${result} ${overlay} PARENT_SCOPE)
endfunction()

# add_mutant(NAME KERNEL FILE FROM TO FILTER [BACKEND]) builds the command with the simulator's
# build of the kernel file KERNEL replaced by one in which the header FILE says TO instead of FROM.
# The test passes only if `conform --filter FILTER` then reports a mismatch, at both wave sizes
# unless only one BACKEND has the code.
function(add_mutant name kernel file from to filter)
  plant_fault(overlay ${name} ${file} "${from}" "${to}")
  file(CONFIGURE OUTPUT ${overlay}/mutant.cpp CONTENT "#include \"${kernel}\"\n")

  get_filename_component(replaced ${kernel} NAME)
  add_executable(mutant_${name} ${overlay}/mutant.cpp
    $<FILTER:$<TARGET_OBJECTS:isobit_simulated_kernels>,EXCLUDE,/${replaced}>)
  target_include_directories(mutant_${name} BEFORE PRIVATE ${overlay})
  # The sanitizers see the sound kernel, and here would only triple the time.
  target_compile_options(mutant_${name} PRIVATE -O0 -g0 -w -fno-sanitize=all)
  # Templates that other kernel files instantiate too must not stand in for the mutated ones.
  target_compile_definitions(mutant_${name} PRIVATE simulated=mutated)
  target_link_libraries(mutant_${name} PRIVATE isobit_commands isobit_simulator)

  set(backends ${ARGN})
  if(NOT backends)
    set(backends sim32 sim64)
  endif()
  foreach(backend IN LISTS backends)
    add_test(NAME Mutant.${name}/${backend}
             COMMAND bash ${PROJECT_SOURCE_DIR}/tests/isobit/conformance/expect_mismatch.sh
                     $<TARGET_FILE:isobit_command> $<TARGET_FILE:mutant_${name}> ${backend} ${filter})
  endforeach()
endfunction()
