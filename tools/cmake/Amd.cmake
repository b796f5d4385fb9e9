# The AMD side of Gpu.cmake.

find_path(ISOBIT_HIP_INCLUDE hip/hip_version.h HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include
          REQUIRED)
get_filename_component(rocm ${ISOBIT_HIP_INCLUDE} DIRECTORY)
find_library(ISOBIT_HIP_LIBRARY amdhip64 HINTS ${rocm}/lib REQUIRED)
find_program(ISOBIT_HIP_COMPILER NAMES amdclang++ clang++-22 hipcc clang++ HINTS ${rocm}/bin
             REQUIRED DOC "clang++ or hipcc")

function(isobit_query_amd result)
  file(GLOB nodes /sys/class/kfd/kfd/topology/nodes/*/properties)
  set(found "")
  foreach(node IN LISTS nodes)
    # 90010 is gfx90a: major, then two decimal digits each for minor and stepping.
    file(STRINGS ${node} line REGEX "^gfx_target_version [1-9]")
    if(line MATCHES "([0-9]+)([0-9][0-9])([0-9][0-9])$")
      set(major ${CMAKE_MATCH_1})
      math(EXPR rest "0x100 + 16 * ${CMAKE_MATCH_2} + ${CMAKE_MATCH_3}" OUTPUT_FORMAT HEXADECIMAL)
      string(SUBSTRING ${rest} 3 2 rest)
      list(APPEND found gfx${major}${rest})
    endif()
  endforeach()
  set(${result} "${found}" PARENT_SCOPE)
endfunction()

isobit_choose_targets("^gfx[0-9a-f]+$" isobit_query_amd gfx90a gfx942 gfx950 gfx1100 gfx1201)

execute_process(COMMAND ${ISOBIT_HIP_COMPILER} --version OUTPUT_VARIABLE banner ERROR_QUIET)
string(REGEX MATCH "clang version [0-9.]+" ISOBIT_GPU_COMPILER_ID "${banner}")

list(TRANSFORM ISOBIT_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE offload)
set(ISOBIT_GPU_COMMAND
    ${ISOBIT_HIP_COMPILER} -x hip --rocm-path=${rocm} ${offload}
    -ffp-contract=off -fno-gpu-flush-denormals-to-zero -fhip-fp32-correctly-rounded-divide-sqrt
    -fPIC -fvisibility=hidden -fno-strict-aliasing -Wall)
if(ISOBIT_WERROR)
  list(APPEND ISOBIT_GPU_COMMAND -Werror)
endif()

# See hip/platform/amd/compat.h.
file(STRINGS ${ISOBIT_HIP_INCLUDE}/hip/hip_version.h old_hip REGEX "HIP_VERSION_MAJOR [0-5]$")
if(old_hip)
  list(APPEND ISOBIT_GPU_COMMAND -nogpulib)
endif()

set(ISOBIT_RUNTIME_FLAGS -D__HIP_PLATFORM_AMD__)
if(NOT ISOBIT_HIP_INCLUDE STREQUAL "/usr/include")
  list(APPEND ISOBIT_RUNTIME_FLAGS -isystem${ISOBIT_HIP_INCLUDE})
endif()
target_link_libraries(isobit_gpu_runtime INTERFACE ${ISOBIT_HIP_LIBRARY})
