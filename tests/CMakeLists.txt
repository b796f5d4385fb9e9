# The folders here mirror hip/ and tools/. Each *_test.cpp holds tests; other files support them.

find_package(GTest REQUIRED)
include(GoogleTest)
include(Mutant.cmake)

set(ISOBIT_TEST_FOLDERS "*" CACHE STRING "Build only the tests in these folders of tests/")
set(sources "")
set(mutants "")
foreach(folder IN LISTS ISOBIT_TEST_FOLDERS)
  string(REGEX REPLACE "^[*]$" ${CMAKE_CURRENT_SOURCE_DIR} folder ${folder})
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.c)
  list(APPEND sources ${found})
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${folder}/mutants.cmake)
  list(APPEND mutants ${found})
endforeach()
list(REMOVE_DUPLICATES sources)
list(FILTER sources EXCLUDE REGEX "/tests/(build|dev|fuzz|plugins|support)/")

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
isobit_join(support tests.support)
add_library(isobit_test_support STATIC ${support})
target_include_directories(isobit_test_support PUBLIC .)
target_link_libraries(isobit_test_support PUBLIC isobit_tools GTest::gtest)
target_compile_options(isobit_test_support PRIVATE -O1 ${ISOBIT_PLAIN_FRAMES})
target_compile_definitions(isobit_test_support PRIVATE ISOBIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

set(models ${sources})
list(FILTER models EXCLUDE REGEX "_test.cpp$")
list(FILTER sources INCLUDE REGEX "_test.cpp$")
isobit_join(models models BY_FOLDER)
isobit_join(sources tests BY_FOLDER)

add_executable(isobit_tests ${sources} ${models})
target_link_libraries(isobit_tests PRIVATE
  isobit_test_support isobit_bench isobit_simulator isobit_simulated_kernels GTest::gtest_main)
add_dependencies(isobit_tests isobit_command)
# Optimising assertion macros takes far longer than running them.
target_compile_options(isobit_tests PRIVATE -O0 ${ISOBIT_PLAIN_FRAMES})
set_source_files_properties(${models} PROPERTIES COMPILE_OPTIONS -O1)
gtest_discover_tests(isobit_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

foreach(backend cpu sim32 sim64)
  add_test(NAME Conformance/${backend} COMMAND isobit_command conform --backend ${backend})
endforeach()

add_test(NAME ShippedLibrary COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/runtime/shipped_library.sh
         $<TARGET_FILE:isobit> $<TARGET_FILE:isobit_static>)

find_package(Python3 3.11 REQUIRED)
# These do not depend on the build.
if(NOT ISOBIT_HAS_GPU)
  add_test(NAME CompareBuilds COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/bench/test_compare_builds.py)
  add_test(NAME Layout.Tree COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/tools/dev/check_layout.py)
  add_test(NAME Layout.PlantedFaults COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/dev/test_check_layout.py)
  add_test(NAME TableScripts COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/dev/tables/test_tables.py)
  add_test(NAME AmdMachine COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/dev/rocm/test_amd_machine.py)
  add_test(NAME Unity.PlantedFaults COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/dev/test_check_unity.py)
endif()
add_test(NAME SupportTable.Script COMMAND Python3::Interpreter -B
         ${CMAKE_CURRENT_SOURCE_DIR}/dev/tables/test_support_table.py $<TARGET_FILE:isobit_command>)
add_test(NAME SupportTable.Readme COMMAND Python3::Interpreter -B
         ${PROJECT_SOURCE_DIR}/tools/dev/tables/support_table.py --check $<TARGET_FILE:isobit_command>)

add_test(NAME ReleasedReports COMMAND Python3::Interpreter -B
         ${CMAKE_CURRENT_SOURCE_DIR}/isobit/conformance/test_released_reports.py $<TARGET_FILE:isobit_command>)

add_subdirectory(dev/extending)

# Results of other libraries. Some are slices of published models, so they are kept outside.
set(ISOBIT_REFERENCE_CASES ${PROJECT_SOURCE_DIR}/../shared CACHE PATH "Holds check_cases.py and cases/")
add_test(NAME ReferenceCases COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/isobit/cli/reference_cases.sh
         ${ISOBIT_REFERENCE_CASES} $<TARGET_FILE:isobit_command>)
set_tests_properties(ReferenceCases PROPERTIES SKIP_RETURN_CODE 77)

if(ISOBIT_FUZZ)
  add_subdirectory(fuzz)
endif()

if(ISOBIT_HAS_GPU)
  add_subdirectory(dev/audit)
  add_subdirectory(dev/machine_code)
endif()

if(TARGET isobit_stand_in)
  add_subdirectory(dev/stand_in)
  add_subdirectory(dev/interpreter)
  if(gfx942 IN_LIST ISOBIT_TARGETS)
    add_test(NAME Qualify COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/isobit/cli/qualify.sh
             ${PROJECT_SOURCE_DIR}/tools/qualify $<TARGET_FILE:isobit_command>
             $<TARGET_FILE:isobit_stand_in> $<TARGET_FILE:isobit_recorder>)
  endif()
endif()

# Mutants run in the simulator, so one build of them is enough.
if(NOT ISOBIT_HAS_GPU)
  foreach(list IN LISTS mutants)
    include(${list})
  endforeach()
endif()
