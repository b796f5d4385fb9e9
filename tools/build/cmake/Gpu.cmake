# Chooses the vendor and the architectures, and compiles kernel files for them.
#
# Kernels are compiled by custom commands, not by CMake's CUDA and HIP languages. That keeps a
# parent project's flags (--use_fast_math, say) away from them, and accepts hipcc as well as clang.
#
# Sets ISOBIT_VENDOR, ISOBIT_HAS_GPU and ISOBIT_TARGETS. The vendor's file sets ISOBIT_GPU_COMMAND
# and ISOBIT_GPU_COMPILER_ID, and fills in the target isobit_gpu_runtime.

set(ISOBIT_VENDOR ${ISOBIT_GPU})
if(ISOBIT_GPU STREQUAL "auto")
  include(${CMAKE_CURRENT_LIST_DIR}/PresentVendor.cmake)
endif()

# Sets ISOBIT_TARGETS from ISOBIT_ARCHITECTURES. `native` comes from the vendor's `query` function.
macro(isobit_choose_targets pattern query)
  string(REGEX REPLACE "[, ]+" ";" ISOBIT_TARGETS "${ISOBIT_ARCHITECTURES}")
  if(ISOBIT_TARGETS STREQUAL "native")
    cmake_language(CALL ${query} ISOBIT_TARGETS)
  endif()
  if(NOT ISOBIT_TARGETS)
    set(ISOBIT_TARGETS ${ARGN})
  endif()
  list(REMOVE_DUPLICATES ISOBIT_TARGETS)
  list(SORT ISOBIT_TARGETS COMPARE NATURAL)
  foreach(target IN LISTS ISOBIT_TARGETS)
    if(NOT target MATCHES "${pattern}")
      message(FATAL_ERROR "ISOBIT_ARCHITECTURES: '${target}' is not an ${ISOBIT_VENDOR} "
                          "architecture that isobit supports, such as one of ${ARGN}")
    endif()
  endforeach()
endmacro()

add_library(isobit_gpu_runtime INTERFACE)
set(ISOBIT_HAS_GPU ON)
if(ISOBIT_VENDOR STREQUAL "nvidia")
  include(${CMAKE_CURRENT_LIST_DIR}/Nvidia.cmake)
elseif(ISOBIT_VENDOR STREQUAL "amd")
  include(${CMAKE_CURRENT_LIST_DIR}/Amd.cmake)
elseif(ISOBIT_VENDOR STREQUAL "none")
  set(ISOBIT_HAS_GPU OFF)
  set(ISOBIT_TARGETS "")
else()
  message(FATAL_ERROR "ISOBIT_GPU is '${ISOBIT_GPU}'; it must be auto, nvidia, amd or none")
endif()
message(STATUS "isobit: GPU vendor ${ISOBIT_VENDOR} ${ISOBIT_TARGETS}")

# Kernels go through ccache if C++ does. It must hash whole headers (its depend mode): nvcc -E shows
# one architecture's pass only, so the default mode would miss a change under another's #if.
set(ISOBIT_GPU_LAUNCHER "")
if(CMAKE_CXX_COMPILER_LAUNCHER MATCHES "(^|/)ccache$")
  set(ISOBIT_GPU_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_DEPEND=1 CCACHE_DIRECT=1
                          ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

# Compiles the kernel files in ARGN and returns their objects.
function(isobit_compile_kernels result)
  set(objects "")
  string(REPLACE ";" " " more_flags "${ISOBIT_GPU_FLAGS}")
  separate_arguments(more_flags UNIX_COMMAND "${more_flags}")
  foreach(source IN LISTS ARGN)
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR}/hip ${source})
    string(REPLACE "/" "." flat ${name})
    set(object ${PROJECT_BINARY_DIR}/kernels/${flat}.o)
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${ISOBIT_GPU_LAUNCHER} ${ISOBIT_GPU_COMMAND} -std=c++20 -O3 -DNDEBUG
              ${more_flags} -I${PROJECT_SOURCE_DIR}/include
              -I${PROJECT_SOURCE_DIR}/hip -I${PROJECT_BINARY_DIR}/generated
              -MD -MF ${object}.d -c ${source} -o ${object}
      DEPENDS ${source}
      DEPFILE ${object}.d
      COMMENT "Compiling ${name} for ${ISOBIT_VENDOR}"
      VERBATIM)
    list(APPEND objects ${object})
  endforeach()
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/kernels)
  set(${result} ${objects} PARENT_SCOPE)
endfunction()
