# The executor that interprets AMD's machine code. See docs/emulation.md.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
isobit_join(sources interpreter)
add_library(isobit_interpreter MODULE ${sources})
target_include_directories(isobit_interpreter PRIVATE ..)
# Nothing reads the host's exception flags, and loops with branches vectorise only without them.
target_compile_options(isobit_interpreter PRIVATE -O2 -ftree-vectorize -fopenmp-simd -fno-trapping-math)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(isobit_interpreter PRIVATE -march=x86-64-v3)
endif()
