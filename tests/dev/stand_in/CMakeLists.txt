# The AMD host path, run against the stand-in HIP runtime.

# Linked first, the stand-in takes the real runtime's place, as it does when preloaded.
add_executable(isobit_stand_in_tests host_path_test.cpp)
target_link_libraries(isobit_stand_in_tests PRIVATE isobit_stand_in isobit_test_support GTest::gtest_main)
target_compile_options(isobit_stand_in_tests PRIVATE ${ISOBIT_RUNTIME_FLAGS} -O0)
add_dependencies(isobit_stand_in_tests isobit isobit_command isobit_recorder)
gtest_discover_tests(isobit_stand_in_tests DISCOVERY_MODE PRE_TEST)
