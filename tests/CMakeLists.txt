# The folders here mirror hip/ and tools/. Each *_test.cpp holds tests; other files support them.

find_package(GTest REQUIRED)
include(GoogleTest)
include(Mutant.cmake)

set(ISOBIT_TEST_FOLDERS "*" CACHE STRING "Build only the tests in these folders of tests/")
set(sources "")
set(mutants "")
foreach(folder IN LISTS ISOBIT_TEST_FOLDERS ITEMS support)
  file(GLOB found CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(APPEND sources ${found})
  file(GLOB found CONFIGURE_DEPENDS ${folder}/mutants.cmake)
  list(APPEND mutants ${found})
endforeach()
list(REMOVE_DUPLICATES sources)
list(FILTER sources EXCLUDE REGEX "_fuzzer.cpp$")

add_executable(isobit_tests ${sources})
target_include_directories(isobit_tests PRIVATE .)
target_link_libraries(isobit_tests PRIVATE
  isobit_bench isobit_tools isobit_simulator isobit_simulated_kernels GTest::gtest_main)
add_dependencies(isobit_tests isobit_command)
target_compile_options(isobit_tests PRIVATE -O1)
# Optimising assertion macros takes far longer than running them.
list(FILTER sources INCLUDE REGEX "_test.cpp$")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(support/command.cpp PROPERTIES
  COMPILE_DEFINITIONS ISOBIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
gtest_discover_tests(isobit_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

foreach(backend cpu sim32 sim64)
  add_test(NAME Conformance/${backend} COMMAND isobit_command conform --backend ${backend})
endforeach()

# Mutants run in the simulator, so one build of them is enough.
if(NOT ISOBIT_HAS_GPU)
  foreach(list IN LISTS mutants)
    include(${list})
  endforeach()
endif()
