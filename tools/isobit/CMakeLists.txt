# The isobit command, and the parts of it that the tests share.

find_package(benchmark REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED GLOBAL)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

isobit_list_families(${PROJECT_BINARY_DIR}/generated/adapted_families.inc
  ${CMAKE_CURRENT_SOURCE_DIR}/operators/*/adapters.cpp lut quantize ngram state gptq mhc matmul)

file(GLOB_RECURSE checkpoint CONFIGURE_DEPENDS checkpoint/*.cpp)
file(GLOB conformance CONFIGURE_DEPENDS conformance/*.cpp)
file(GLOB files CONFIGURE_DEPENDS files/*.cpp)
file(GLOB harness CONFIGURE_DEPENDS harness/*.cpp)
file(GLOB operators CONFIGURE_DEPENDS operators/*/*.cpp)

# What reads case files is apart from what makes tensors, which the fuzzers' counters would slow.
set(reading "/(adapter|binding.*|case|case_file|described_case)\\.cpp$")
set(cases ${harness})
list(FILTER cases INCLUDE REGEX ${reading})
list(FILTER harness EXCLUDE REGEX "${reading}|/gpu_machine.cpp$")
foreach(part cases checkpoint conformance files harness)
  # machine.cpp alone differs between a GPU's build and the CPU's, so ccache shares the rest.
  isobit_join(${part} tools.${part} EXCEPT "/machine.cpp$")
endforeach()
isobit_join(operators tools BY_FOLDER)

set(parsers ${cases} ${checkpoint} ${conformance} ${files} ${operators})
if(ISOBIT_FUZZ)
  set_source_files_properties(${parsers} PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
endif()
set(sources ${parsers} ${harness} operators/adapters.cpp)
if(ISOBIT_HAS_GPU)
  list(APPEND sources harness/gpu_machine.cpp)
  set_source_files_properties(harness/gpu_machine.cpp PROPERTIES COMPILE_OPTIONS "${ISOBIT_RUNTIME_FLAGS}")
endif()

add_library(isobit_tools STATIC ${sources})
target_include_directories(isobit_tools PUBLIC . ${PROJECT_SOURCE_DIR}/docs)
target_link_libraries(isobit_tools
  PUBLIC isobit_static isobit_internal_headers nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE OpenSSL::Crypto isobit_highway)

file(GLOB speed CONFIGURE_DEPENDS speed/*.cpp)
isobit_join(speed tools.speed)
add_library(isobit_bench STATIC ${speed})
target_link_libraries(isobit_bench PUBLIC isobit_tools PRIVATE benchmark::benchmark)

file(GLOB commands CONFIGURE_DEPENDS cli/*.cpp)
isobit_join(commands tools.cli)
add_library(isobit_commands OBJECT ${commands})
target_link_libraries(isobit_commands PUBLIC isobit_bench isobit_tools PRIVATE CLI11::CLI11)

# The time here goes into the library and the file system, and -O3 would double the first build.
target_compile_options(isobit_tools PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_options(isobit_bench PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_options(isobit_commands PRIVATE -O0)

add_executable(isobit_command)
target_link_libraries(isobit_command PRIVATE isobit_commands isobit_simulator isobit_simulated_kernels)
set_target_properties(isobit_command PROPERTIES OUTPUT_NAME isobit)
