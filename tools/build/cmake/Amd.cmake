# The AMD side of Gpu.cmake.

include(${CMAKE_CURRENT_LIST_DIR}/AmdMachine.cmake)

find_path(ISOBIT_HIP_INCLUDE hip/hip_version.h HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include
          REQUIRED)
get_filename_component(rocm ${ISOBIT_HIP_INCLUDE} DIRECTORY)
find_library(ISOBIT_HIP_LIBRARY amdhip64 HINTS ${rocm}/lib REQUIRED)
if(NOT EXISTS ${ISOBIT_HIP_INCLUDE}/rocprim)
  message(FATAL_ERROR "rocPRIM's headers are not in ${ISOBIT_HIP_INCLUDE}. Install rocprim-dev "
                      "(AMD's package) or librocprim-dev (Debian's and Ubuntu's)")
endif()

# HIP 5's compiler knows few of our targets. From ROCm 6 on, headers and compiler go together.
file(STRINGS ${ISOBIT_HIP_INCLUDE}/hip/hip_version.h old_hip REGEX "HIP_VERSION_MAJOR [0-5]$")
set(compilers amdclang++ hipcc clang++-22 clang++)
if(old_hip)
  list(PREPEND compilers clang++-22)
endif()
find_program(ISOBIT_HIP_COMPILER NAMES ${compilers} HINTS ${rocm}/bin ${rocm}/llvm/bin
             REQUIRED DOC "clang++ or hipcc")

execute_process(COMMAND ${ISOBIT_HIP_COMPILER} --version OUTPUT_VARIABLE banner ERROR_QUIET)
string(REGEX MATCH "clang version [0-9.]+" ISOBIT_GPU_COMPILER_ID "${banner}")
isobit_check_rocm(${ISOBIT_HIP_INCLUDE}/hip/hip_version.h "${ISOBIT_GPU_COMPILER_ID}")

# A distribution's compiler knows where its device libraries are, and this flag would hide them.
set(rocm_path --rocm-path=${rocm})
if(rocm STREQUAL "/usr" AND NOT old_hip)
  set(rocm_path "")
endif()

isobit_choose_targets("^gfx[0-9a-f]+$" isobit_query_amd
                      gfx90a gfx942 gfx950 gfx1100 gfx1101 gfx1102 gfx1151 gfx1200 gfx1201)

# ROCm 6 predates some default targets, and a processor's built-in GPU may be one that ROCm lacks.
if(NOT old_hip AND ISOBIT_ARCHITECTURES MATCHES "^(native)?$")
  foreach(target IN LISTS ISOBIT_TARGETS)
    execute_process(COMMAND ${ISOBIT_HIP_COMPILER} "-###" -x hip ${rocm_path}
                            --offload-arch=${target} -c /dev/null OUTPUT_QUIET ERROR_VARIABLE plan)
    if(plan MATCHES "error: ([^\n]*)")
      message(WARNING "isobit: leaving out ${target}: ${CMAKE_MATCH_1}. If this machine has one, "
                      "hide it with HIP_VISIBLE_DEVICES: ROCm may load nothing for GPUs after it")
      list(REMOVE_ITEM ISOBIT_TARGETS ${target})
    endif()
  endforeach()
  if(NOT ISOBIT_TARGETS)
    message(FATAL_ERROR "${ISOBIT_HIP_COMPILER} can compile for none of those GPUs")
  endif()
endif()

list(TRANSFORM ISOBIT_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE offload)
set(ISOBIT_GPU_COMMAND
    ${ISOBIT_HIP_COMPILER} -x hip ${rocm_path} ${offload}
    -ffp-contract=off -fno-gpu-flush-denormals-to-zero -fhip-fp32-correctly-rounded-divide-sqrt
    -fPIC -fvisibility=hidden -fno-strict-aliasing -Wall)
if(ISOBIT_WERROR)
  list(APPEND ISOBIT_GPU_COMMAND -Werror)
endif()

if(old_hip)
  # See hip/platform/amd/compat.h.
  list(APPEND ISOBIT_GPU_COMMAND -nogpulib)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # By itself clang takes the newest GCC, which on Ubuntu often has no C++ headers.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-libgcc-file-name OUTPUT_VARIABLE libgcc)
  get_filename_component(gcc_folder ${libgcc} DIRECTORY)
  list(APPEND ISOBIT_GPU_COMMAND --gcc-install-dir=${gcc_folder})
endif()

set(ISOBIT_RUNTIME_FLAGS -D__HIP_PLATFORM_AMD__)
if(NOT ISOBIT_HIP_INCLUDE STREQUAL "/usr/include")
  list(APPEND ISOBIT_RUNTIME_FLAGS -isystem${ISOBIT_HIP_INCLUDE})
  # --rocm-path alone is searched after /usr/include, where the distribution's HIP may be.
  list(APPEND ISOBIT_GPU_COMMAND -isystem ${ISOBIT_HIP_INCLUDE})
endif()
target_link_libraries(isobit_gpu_runtime INTERFACE ${ISOBIT_HIP_LIBRARY})
