# Asks for fast math in every way that reaches a subproject.

set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
string(APPEND CMAKE_C_FLAGS " -Ofast -march=native")
string(APPEND CMAKE_CXX_FLAGS " -Ofast -march=native")
string(APPEND CMAKE_SHARED_LINKER_FLAGS " -ffast-math")
add_definitions(-ffinite-math-only)
# CMake drops an option that it has seen before, so the first two would silence a subproject's.
add_compile_options(-fno-fast-math -ffp-contract=off -ffast-math)
add_link_options(-funsafe-math-optimizations)

# A linked target's options follow those of the directory.
add_library(fast_math INTERFACE)
target_compile_options(fast_math INTERFACE -ffp-contract=fast -fassociative-math -freciprocal-math)
link_libraries(fast_math)
