# The NVIDIA side of Gpu.cmake.

find_package(CUDAToolkit 12.0 REQUIRED)

function(isobit_query_nvidia result)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE found ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" found "${found}")
  # A GPU runs machine code for an earlier minor version, and that has a tuning table.
  list(TRANSFORM found REPLACE "^8\\.[1-8]$" "8.0")
  list(TRANSFORM found REPLACE "^(1[02])\\.[1-9]$" "\\1.0")
  list(TRANSFORM found REPLACE "([0-9]+)\\.([0-9])" "sm_\\1\\2")
  set(${result} "${found}" PARENT_SCOPE)
endfunction()

set(all sm_80 sm_89 sm_90 sm_100 sm_120)
if(CUDAToolkit_VERSION VERSION_LESS 12.8)
  list(REMOVE_ITEM all sm_100 sm_120)
endif()
isobit_choose_targets("^sm_([89]|[1-9][0-9])[0-9]$" isobit_query_nvidia ${all})

set(ISOBIT_GPU_COMPILER_ID "nvcc ${CUDAToolkit_VERSION}")
set(ISOBIT_GPU_COMMAND
    ${CUDAToolkit_NVCC_EXECUTABLE} -x cu --expt-relaxed-constexpr
    --fmad=false --ftz=false --prec-div=true --prec-sqrt=true
    -Xcompiler=-fPIC,-fvisibility=hidden,-ffp-contract=off,-fno-strict-aliasing)
if(CMAKE_CUDA_HOST_COMPILER)
  list(APPEND ISOBIT_GPU_COMMAND -ccbin ${CMAKE_CUDA_HOST_COMPILER})
endif()
if(ISOBIT_WERROR)
  list(APPEND ISOBIT_GPU_COMMAND --Werror=all-warnings)
endif()

# The oldest architecture's PTX serves every later GPU that has no machine code here.
list(GET ISOBIT_TARGETS 0 oldest)
foreach(target IN LISTS ISOBIT_TARGETS)
  string(REPLACE "sm_" "compute_" virtual ${target})
  # wgmma is among the instructions that Hopper alone has.
  string(REPLACE "_90" "_90a" code "arch=${virtual},code=${target}")
  list(APPEND ISOBIT_GPU_COMMAND -gencode=${code})
  if(target STREQUAL oldest)
    list(APPEND ISOBIT_GPU_COMMAND -gencode=arch=${virtual},code=${virtual})
  endif()
endforeach()

set(ISOBIT_RUNTIME_FLAGS "")
foreach(folder IN LISTS CUDAToolkit_INCLUDE_DIRS)
  if(NOT folder STREQUAL "/usr/include")
    list(APPEND ISOBIT_RUNTIME_FLAGS -isystem${folder})
  endif()
endforeach()
target_link_libraries(isobit_gpu_runtime INTERFACE $<LINK_ONLY:CUDA::cudart_static>)
