# The back end with the programs that test it, on an installed isobit and an installed llama.cpp.
cmake_minimum_required(VERSION 3.25)
project(ggml-isobit-tests LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(root ${CMAKE_CURRENT_SOURCE_DIR}/../../..)

add_subdirectory(${root}/tools/plugins/ggml plugin)
target_compile_options(ggml-isobit PRIVATE -Werror)
find_package(isobit REQUIRED)
find_package(GTest REQUIRED)
find_library(GGML_LIBRARY ggml REQUIRED)
find_library(LLAMA_LIBRARY llama REQUIRED)
find_path(LLAMA_INCLUDE_DIR llama.h REQUIRED)

add_library(llama_cpp INTERFACE)
target_include_directories(llama_cpp SYSTEM INTERFACE ${LLAMA_INCLUDE_DIR})
target_link_libraries(llama_cpp INTERFACE ${LLAMA_LIBRARY} ${GGML_LIBRARY} ${GGML_BASE_LIBRARY})
# A packaged llama.cpp may bring a newer C++ runtime than the compiler's, which it finds when it runs.
target_link_options(llama_cpp INTERFACE LINKER:--allow-shlib-undefined)

add_executable(test-backend-ops ${GGML_SOURCE_DIR}/../tests/test-backend-ops.cpp)
target_compile_options(test-backend-ops PRIVATE -O1 -w -include ${CMAKE_CURRENT_SOURCE_DIR}/fixed_seeds.h)
target_link_libraries(test-backend-ops PRIVATE llama_cpp)

add_executable(logits logits.cpp)
target_link_libraries(logits PRIVATE llama_cpp)

add_executable(sample ${root}/docs/examples/llama_cpp/sample.cpp)
target_link_libraries(sample PRIVATE llama_cpp isobit::isobit)

add_executable(graph_tests attention_test.cpp graph_test.cpp key_plan_test.cpp
               ${root}/tools/plugins/ggml/key_plan.cpp)
target_include_directories(graph_tests PRIVATE ${root}/tools/plugins)
target_link_libraries(graph_tests PRIVATE llama_cpp GTest::gtest_main)
set_target_properties(graph_tests PROPERTIES UNITY_BUILD ON)
