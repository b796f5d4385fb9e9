# Example programs. They borrow the command's harness so that they also run on the simulator.

add_executable(decode_loop decode_loop.cpp)
target_link_libraries(decode_loop PRIVATE isobit_tools isobit_simulator isobit_simulated_kernels)
target_compile_options(decode_loop PRIVATE -O0)

if(ISOBIT_BUILD_TESTS)
  # The tests run it, and their target does not exist yet.
  cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL add_dependencies isobit_tests decode_loop)
endif()
