find_package(benchmark REQUIRED)

add_library(isobit_bench STATIC bench.cpp timing.cpp tune.cpp)
target_include_directories(isobit_bench PUBLIC .)
target_link_libraries(isobit_bench PUBLIC isobit_tools PRIVATE benchmark::benchmark)
