# Programs that use the public API alone, and in a GPU build the vendor's runtime.

foreach(example decode_loop transformer)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE isobit::static isobit_gpu_runtime)
  target_compile_options(${example} PRIVATE -O0 ${ISOBIT_RUNTIME_FLAGS})
  target_compile_definitions(${example} PRIVATE $<$<STREQUAL:${ISOBIT_VENDOR},nvidia>:WITH_CUDA>)
endforeach()
# The library has no simulator of its own.
target_link_libraries(transformer PRIVATE isobit_simulator isobit_simulated_kernels)

if(ISOBIT_BUILD_TESTS)
  # The tests run them, and their target does not exist yet.
  cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR}
    CALL add_dependencies isobit_tests decode_loop transformer)
endif()
