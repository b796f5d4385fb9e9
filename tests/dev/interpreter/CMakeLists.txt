# This build's machine code under the interpreter, and the proof that this check can fail.

set_target_properties(isobit_interpreter PROPERTIES EXCLUDE_FROM_ALL OFF)
foreach(target IN LISTS ISOBIT_TARGETS)
  add_test(NAME Emulation/${target} COMMAND Python3::Interpreter -B
           ${PROJECT_SOURCE_DIR}/tools/dev/emulate.py ${PROJECT_BINARY_DIR} ${target})
endforeach()
list(GET ISOBIT_TARGETS 0 first)
add_test(NAME Emulation.IdleKernel COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_emulate.py
         ${PROJECT_BINARY_DIR} ${first})

find_program(ISOBIT_TEST_CLANG clang-22)
if(ISOBIT_TEST_CLANG)
  add_test(NAME Interpreter COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_interpreter.py
           $<TARGET_FILE:isobit_interpreter> ${ISOBIT_TEST_CLANG} gfx90a gfx942 gfx950 gfx1100 gfx1201)
endif()

# Builds the command with the kernel file KERNEL compiled from a header FILE that says TO instead of
# FROM. The cases in FILTER must then fail on the target BROKEN, and pass on any that follow it.
function(add_amd_mutant name kernel file from to filter broken)
  plant_fault(overlay ${name} ${file} "${from}" "${to}")
  set(compile ${ISOBIT_GPU_COMMAND})
  list(FILTER compile EXCLUDE REGEX "^--offload-arch=")
  set(targets ${broken} ${ARGN})
  list(TRANSFORM targets PREPEND --offload-arch=)
  set(object ${overlay}/mutant.o)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${ISOBIT_GPU_LAUNCHER} ${compile} ${targets} -std=c++20 -O3 -DNDEBUG -w -I${overlay}
            -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/hip -I${PROJECT_BINARY_DIR}/generated
            -MD -MF ${object}.d -c ${PROJECT_SOURCE_DIR}/hip/${kernel} -o ${object}
    DEPFILE ${object}.d
    VERBATIM)
  # Linked ahead of the static library, it takes the sound object's place.
  add_executable(mutant_${name} ${object})
  target_link_libraries(mutant_${name} PRIVATE isobit_commands isobit_simulator isobit_simulated_kernels)
  add_test(NAME AmdMutant.${name} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/expect_fault.sh
           $<TARGET_FILE:isobit_stand_in> $<TARGET_FILE:isobit_interpreter> $<TARGET_FILE:mutant_${name}>
           ${filter} ${broken} ${ARGN})
endfunction()

if(gfx942 IN_LIST ISOBIT_TARGETS AND gfx1100 IN_LIST ISOBIT_TARGETS)
  # The compiler then turns a product and its conversion into v_fma_mixlo_f16, which loses -0.
  add_amd_mutant(mixed_fma ops/lut/lut_dequantize.hip platform/convert.h
                 "x = without_origin(x);" "" "lut_dequantize/*" gfx942)
  add_amd_mutant(transposed_lanes ops/matmul/lut_matmul.hip platform/matrix.h
                 "copy_as<int64_t>(column), copy_as<int64_t>(rows[0])"
                 "copy_as<int64_t>(rows[0]), copy_as<int64_t>(column)" "lut_matmul/*" gfx942)
  add_amd_mutant(waves_of_64 ops/matmul/lut_matmul.hip platform/lanes.h
                 "readfirstlane(index)" "readfirstlane(threadIdx.x / 64)" "lut_matmul/*" gfx1100 gfx942)
endif()
