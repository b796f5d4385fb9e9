# Each fuzzer replays its corpus, which holds every input that ever failed, then tries a fixed number
# of seeded mutations. For a longer run: build/host/bin/NAME_fuzzer NEW_FOLDER tests/fuzz/corpus/NAME

file(GLOB_RECURSE parsers ${PROJECT_SOURCE_DIR}/tools/isobit/checkpoint/*.cpp ${PROJECT_SOURCE_DIR}/tools/isobit/files/*.cpp
     ${PROJECT_SOURCE_DIR}/tools/isobit/conformance/*.cpp ${PROJECT_SOURCE_DIR}/tools/isobit/harness/case*.cpp
     ${PROJECT_SOURCE_DIR}/tools/isobit/operators/*/adapters.cpp ${PROJECT_SOURCE_DIR}/hip/runtime/tuning/*.cpp)
set_property(SOURCE ${parsers} TARGET_DIRECTORY isobit_tools isobit_objects
             APPEND PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)

foreach(name case checkpoint report tuning)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE isobit_test_support)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  file(GLOB corpus CONFIGURE_DEPENDS corpus/${name}/*)
  list(JOIN corpus "," corpus)
  add_test(NAME Fuzz.${name}
           COMMAND ${name}_fuzzer -seed=1 -runs=3000 -timeout=20 -verbosity=0 -seed_inputs=${corpus})
endforeach()
