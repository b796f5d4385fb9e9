# The stand-in HIP runtime, and an executor that records launches. See docs/emulation.md.

set(sources bundle.cpp gpus.cpp runtime.cpp)
isobit_join(sources stand_in)
add_library(isobit_stand_in SHARED ${sources})
target_include_directories(isobit_stand_in PUBLIC .. PRIVATE ../../isobit)
target_compile_options(isobit_stand_in PRIVATE ${ISOBIT_RUNTIME_FLAGS} -O0)
target_link_libraries(isobit_stand_in PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# It is loaded ahead of the program, so it must export HIP's functions and nothing else.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(isobit_stand_in PRIVATE -Wl,--version-script=${exports})
set_target_properties(isobit_stand_in PROPERTIES CXX_VISIBILITY_PRESET default LINK_DEPENDS ${exports})

add_library(isobit_recorder MODULE recorder.cpp)
target_include_directories(isobit_recorder PRIVATE ..)
