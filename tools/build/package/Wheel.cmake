# The Python package's libraries, as scikit-build-core builds them: see pyproject.toml.
#
# This tree builds the CPU's library, which needs no GPU runtime. ISOBIT_GPU lists the vendors whose
# libraries go beside it, and each of those is built in a tree of its own.

include(ExternalProject)

# The vendors whose toolkit is here, and is new enough for its code to run.
function(isobit_find_toolkits result)
  set(found "")
  find_package(CUDAToolkit 12.0 QUIET)
  if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
    list(APPEND found nvidia)
  endif()
  find_file(header hip/hip_version.h HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include NO_CACHE)
  if(header)
    file(STRINGS ${header} rocm REGEX "HIP_VERSION_MAJOR ([6-9]|[1-9][0-9])$")
    if(rocm)
      list(APPEND found amd)
    endif()
  endif()
  set(${result} ${found} PARENT_SCOPE)
endfunction()

function(isobit_add_to_wheel vendor architectures)
  set(settings -DCMAKE_BUILD_TYPE:STRING=Release -DISOBIT_WHEEL_LAYOUT:BOOL=ON
               -DISOBIT_BUILD_COMMAND:BOOL=OFF -DISOBIT_GPU:STRING=${vendor})
  list(JOIN architectures "," architectures)
  list(APPEND settings -DISOBIT_ARCHITECTURES:STRING=${architectures})
  foreach(name CMAKE_C_COMPILER CMAKE_CXX_COMPILER CMAKE_CXX_COMPILER_LAUNCHER CMAKE_CXX_FLAGS
               CMAKE_CUDA_HOST_COMPILER CMAKE_MAKE_PROGRAM CUDAToolkit_ROOT ISOBIT_GPU_FLAGS
               ISOBIT_HIGHWAY_DIR ISOBIT_HIP_COMPILER ISOBIT_TUNING ISOBIT_WERROR)
    if(DEFINED ${name})
      list(APPEND settings "-D${name}:STRING=${${name}}")
    endif()
  endforeach()
  set(tree ${PROJECT_BINARY_DIR}/${vendor})
  ExternalProject_Add(isobit_${vendor}
    SOURCE_DIR ${PROJECT_SOURCE_DIR} BINARY_DIR ${tree} CMAKE_CACHE_ARGS ${settings}
    BUILD_ALWAYS ON USES_TERMINAL_BUILD ON INSTALL_COMMAND "")
  install(SCRIPT ${tree}/cmake_install.cmake)
endfunction()

block()
  string(REGEX REPLACE "[, ]+" ";" vendors "${ISOBIT_GPU}")
  string(REGEX REPLACE "[, ]+" ";" unclaimed "${ISOBIT_ARCHITECTURES}")
  if(vendors STREQUAL "auto")
    isobit_find_toolkits(vendors)
  elseif(vendors STREQUAL "none")
    set(vendors "")
  endif()
  list(REMOVE_DUPLICATES vendors)

  set(nvidia_names "^(sm_|native$)")
  set(amd_names "^(gfx|native$)")
  set(requested ${unclaimed})
  foreach(vendor IN LISTS vendors)
    if(NOT vendor MATCHES "^(nvidia|amd)$")
      message(FATAL_ERROR "ISOBIT_GPU is '${ISOBIT_GPU}'; it must be auto, none, nvidia, amd or "
                          "nvidia,amd")
    endif()
    set(architectures ${requested})
    list(FILTER architectures INCLUDE REGEX "${${vendor}_names}")
    list(FILTER unclaimed EXCLUDE REGEX "${${vendor}_names}")
    isobit_add_to_wheel(${vendor} "${architectures}")
  endforeach()
  list(REMOVE_ITEM unclaimed native)
  if(unclaimed)
    message(FATAL_ERROR "ISOBIT_ARCHITECTURES names ${unclaimed}, which no vendor of this build has "
                        "(ISOBIT_GPU is '${ISOBIT_GPU}', which gives '${vendors}')")
  endif()
  list(JOIN vendors " " vendors)
  message(STATUS "isobit: the wheel's libraries are cpu ${vendors}")
endblock()

set(ISOBIT_GPU none)
set(ISOBIT_WHEEL_LAYOUT ON)
