# The conformance cases for another processor, with no dependency that would have to be built for it.
# `tools/test arm` cross-compiles this project and runs it under qemu.

cmake_minimum_required(VERSION 3.25)
project(isobit_arm LANGUAGES C CXX)
get_filename_component(root ../../.. ABSOLUTE)

set(ISOBIT_GPU none CACHE STRING "")
set(ISOBIT_WERROR ON CACHE BOOL "")
add_subdirectory(${root} isobit EXCLUDE_FROM_ALL)

# Only the code that computes is optimised, as in a release. The rest shares precompiled headers.
file(GLOB_RECURSE library CONFIGURE_DEPENDS ${root}/hip/*.cpp)
file(GLOB joined ${isobit_BINARY_DIR}/unity/*.cpp)
list(APPEND library ${joined})
file(GLOB computing CONFIGURE_DEPENDS ${root}/hip/ops/*/cpu*.cpp)
list(REMOVE_ITEM library ${computing})
set_property(SOURCE ${library} TARGET_DIRECTORY isobit_objects PROPERTY COMPILE_OPTIONS "")
set_property(SOURCE ${computing} TARGET_DIRECTORY isobit_objects PROPERTY SKIP_PRECOMPILE_HEADERS ON)

set(tools ${root}/tools/isobit)
isobit_list_families(${isobit_BINARY_DIR}/generated/adapted_families.inc
  ${tools}/operators/*/adapters.cpp)
file(GLOB harness CONFIGURE_DEPENDS ${tools}/harness/*.cpp)
file(GLOB_RECURSE operators CONFIGURE_DEPENDS ${tools}/operators/*.cpp)
list(FILTER harness EXCLUDE REGEX "/(case_file|gpu_machine).cpp$")
isobit_join(harness harness)
isobit_join(operators tools BY_FOLDER)
target_sources(isobit_objects PRIVATE ${harness} ${operators}
  ${tools}/files/tensor.cpp ${tools}/conformance/digest.cpp conform.cpp sha256sum.cpp)
target_include_directories(isobit_objects PRIVATE ${tools} ${root}/docs)
target_precompile_headers(isobit_objects PRIVATE
  <algorithm> <array> <cmath> <functional> <map> <memory> <span> <sstream> <string> <vector>)

add_executable(conform $<TARGET_OBJECTS:isobit_objects>)
set_target_properties(conform PROPERTIES LINKER_LANGUAGE CXX)
