# libggml-isobit, a project of its own on an installed isobit. See docs/llama-cpp.md.
cmake_minimum_required(VERSION 3.25)
project(ggml-isobit LANGUAGES CXX)

set(GGML_SOURCE_DIR "" CACHE PATH "The ggml folder in the source of the llama.cpp that will load it")
if(NOT EXISTS "${GGML_SOURCE_DIR}/src/ggml-backend-impl.h")
  message(FATAL_ERROR "Set GGML_SOURCE_DIR to the ggml folder in llama.cpp's source. "
                      "A back end needs its src/ggml-backend-impl.h, which is not installed.")
endif()
find_package(isobit REQUIRED)
find_library(GGML_BASE_LIBRARY ggml-base PATH_SUFFIXES bin REQUIRED)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ggml-isobit MODULE ${sources})
target_compile_features(ggml-isobit PRIVATE cxx_std_20)
target_include_directories(ggml-isobit SYSTEM PRIVATE ${GGML_SOURCE_DIR}/include ${GGML_SOURCE_DIR}/src)
# RoPE's frequencies take a few operations on the host.
target_compile_options(ggml-isobit PRIVATE -fno-fast-math -ffp-contract=off
                       -Wall -Wextra -Wno-missing-field-initializers)
target_link_libraries(ggml-isobit PRIVATE isobit::isobit ${GGML_BASE_LIBRARY})
set_target_properties(ggml-isobit PROPERTIES CXX_VISIBILITY_PRESET hidden UNITY_BUILD ON
                      UNITY_BUILD_BATCH_SIZE 0 INSTALL_RPATH_USE_LINK_PATH ON)
include(GNUInstallDirs)
install(TARGETS ggml-isobit DESTINATION ${CMAKE_INSTALL_LIBDIR})
