# The command as it would be with docs/examples/scale copied over the tree. Only the two files that
# include the generated lists are compiled again; their objects take the place of the libraries'.

set(example ${PROJECT_SOURCE_DIR}/docs/examples/scale)
set(lists ${CMAKE_CURRENT_BINARY_DIR}/generated)
isobit_list_operators(${lists} "${PROJECT_SOURCE_DIR}/hip;${example}/hip")

set(kernel ${example}/hip/ops/scale/scale.hip)
set_source_files_properties(${kernel} PROPERTIES LANGUAGE CXX)
if(ISOBIT_HAS_GPU)
  list(APPEND ISOBIT_GPU_FLAGS -I${example}/include -I${example}/hip)
  isobit_compile_kernels(kernel_objects ${kernel})
endif()

add_executable(isobit_with_scale
  ${example}/hip/ops/scale/description.cpp ${example}/hip/ops/scale/cpu.cpp ${kernel}
  ${kernel_objects} ${PROJECT_SOURCE_DIR}/hip/ops/register.cpp
  ${PROJECT_SOURCE_DIR}/tools/isobit/operators/adapters.cpp)
target_include_directories(isobit_with_scale BEFORE PRIVATE ${lists} ${example}/include ${example}/hip)
target_compile_options(isobit_with_scale PRIVATE -O0)
target_link_libraries(isobit_with_scale PRIVATE isobit_commands isobit_simulator isobit_simulated_kernels)

add_test(NAME Extending COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_extending.py
         $<TARGET_FILE:isobit_with_scale>)
