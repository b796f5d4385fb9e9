# Each fuzzer replays its corpus, which holds every input that ever failed, then tries a fixed number
# of seeded mutations. For a longer run: build/host/bin/NAME_fuzzer NEW_FOLDER tests/fuzz/corpus/NAME

foreach(name case checkpoint report tuning)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE isobit_test_support)
  target_compile_options(${name}_fuzzer PRIVATE -O0)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  file(GLOB corpus CONFIGURE_DEPENDS corpus/${name}/*)
  list(JOIN corpus "," corpus)
  add_test(NAME Fuzz.${name}
           COMMAND ${name}_fuzzer -seed=1 -runs=3000 -timeout=20 -verbosity=0 -seed_inputs=${corpus})
endforeach()
