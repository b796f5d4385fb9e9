# The library. Everything outside platform/ is portable, and the kernel files are ops/*/*.hip.

list(TRANSFORM ISOBIT_TARGETS APPEND " " OUTPUT_VARIABLE ISOBIT_ARCHITECTURE_WORDS)
list(JOIN ISOBIT_ARCHITECTURE_WORDS "" ISOBIT_ARCHITECTURE_WORDS)
configure_file(config.h.in ${PROJECT_BINARY_DIR}/generated/config.h)

include(${PROJECT_SOURCE_DIR}/tools/build/cmake/Lists.cmake)
isobit_list_operators(${PROJECT_BINARY_DIR}/generated ${CMAKE_CURRENT_SOURCE_DIR})

add_library(isobit_internal_headers INTERFACE)
target_include_directories(isobit_internal_headers INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/hip ${PROJECT_BINARY_DIR}/generated)

file(GLOB_RECURSE shared CONFIGURE_DEPENDS base/*.cpp cpu/*.cpp formats/*.cpp)
file(GLOB_RECURSE runtime CONFIGURE_DEPENDS runtime/*.cpp)
file(GLOB operators CONFIGURE_DEPENDS ops/*/*.cpp)
# What computes stays apart, so that tests/build can compile it in other ways.
isobit_join(shared hip.base EXCEPT "/thread_pool.cpp$")
isobit_join(runtime hip.runtime EXCEPT "/description.cpp$")
isobit_join(operators hip BY_FOLDER EXCEPT "/cpu[^/]*$")
set(sources ${shared} ${runtime} ${operators} ${CMAKE_CURRENT_SOURCE_DIR}/ops/register.cpp platform/build.cpp)
if(ISOBIT_FUZZ)
  set_property(SOURCE ${runtime} APPEND PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
endif()
file(GLOB kernels CONFIGURE_DEPENDS ops/*/*.hip)
set(ISOBIT_KERNEL_SOURCES ${kernels} PARENT_SCOPE)

if(ISOBIT_HAS_GPU)
  set(runtime_sources platform/gpu.cpp platform/${ISOBIT_VENDOR}/vendor.cpp)
  set_source_files_properties(${runtime_sources} PROPERTIES COMPILE_OPTIONS "${ISOBIT_RUNTIME_FLAGS}")
  file(GLOB vendor_kernels CONFIGURE_DEPENDS platform/${ISOBIT_VENDOR}/*.hip)
  isobit_compile_kernels(kernel_objects ${kernels} ${vendor_kernels})
else()
  set(runtime_sources platform/no_gpu.cpp)
endif()
add_custom_target(isobit_kernels DEPENDS ${kernel_objects})

add_library(isobit_objects OBJECT ${sources} ${runtime_sources})
target_link_libraries(isobit_objects PRIVATE isobit_internal_headers isobit_highway)
if(NOT PROJECT_IS_TOP_LEVEL)
  # Only a source file's options follow all of a parent's. Without -O3 and -fno-lto, a static link
  # could use the parent's copies of inline functions such as std::isnan, or its arithmetic rules.
  set_property(SOURCE ${sources} ${runtime_sources} APPEND PROPERTY
               COMPILE_OPTIONS -O3 -fno-lto ${ISOBIT_EXACT_FLAGS})
endif()

add_library(isobit SHARED)
add_library(isobit_static STATIC)
foreach(library isobit isobit_static)
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:isobit_objects> ${kernel_objects})
  add_dependencies(${library} isobit_kernels)
  target_include_directories(${library} PUBLIC ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${library} PRIVATE isobit_gpu_runtime Threads::Threads)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME isobit LINKER_LANGUAGE CXX)
endforeach()
set_target_properties(isobit PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${ISOBIT_ABI_VERSION})
# Every vendor's build has the same symbols, so each must call its own when two share a process.
set(exports ${PROJECT_SOURCE_DIR}/tools/build/package/exports.map)
target_link_options(isobit PRIVATE LINKER:--version-script=${exports} LINKER:-Bsymbolic)
set_target_properties(isobit PROPERTIES LINK_DEPENDS ${exports})
# With fast math on the link line, loading the library would make the process flush subnormals.
target_link_libraries(isobit PRIVATE -O3 -fno-fast-math -fno-unsafe-math-optimizations)
target_link_libraries(isobit_static INTERFACE ${ISOBIT_CXX_RUNTIME})
add_library(isobit::isobit ALIAS isobit)
add_library(isobit::static ALIAS isobit_static)
