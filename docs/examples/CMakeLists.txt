# A program that uses the public API alone, and in a GPU build the vendor's runtime.

add_executable(decode_loop decode_loop.cpp)
target_link_libraries(decode_loop PRIVATE isobit::static isobit_gpu_runtime)
target_compile_options(decode_loop PRIVATE -O0 ${ISOBIT_RUNTIME_FLAGS})
target_compile_definitions(decode_loop PRIVATE $<$<STREQUAL:${ISOBIT_VENDOR},nvidia>:WITH_CUDA>)

if(ISOBIT_BUILD_TESTS)
  # The tests run it, and their target does not exist yet.
  cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL add_dependencies isobit_tests decode_loop)
endif()
