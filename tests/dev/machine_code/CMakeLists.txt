# What a kernel's digest follows, and what it does not, with this build's GPU compiler.

add_executable(print_kernel_digests print_kernel_digests.cpp)
target_link_libraries(print_kernel_digests PRIVATE isobit_tools)
target_compile_options(print_kernel_digests PRIVATE -O0)
add_test(NAME KernelDigests COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_kernel_digests.py
         $<TARGET_FILE:print_kernel_digests> ${ISOBIT_GPU_COMMAND})
