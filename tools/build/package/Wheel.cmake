# The Python package's libraries and the command, as scikit-build-core builds them: see pyproject.toml.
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

# The Debian packages that the command needs and this machine lacks. pip cannot fetch them.
function(isobit_find_command_packages result)
  set(Boost_USE_STATIC_LIBS ON)
  set(missing "")
  foreach(need "libbenchmark-dev;benchmark" "libcli11-dev;CLI11"
               "nlohmann-json3-dev;nlohmann_json;3.11" "libssl-dev;OpenSSL;COMPONENTS;Crypto"
               "libboost-context-dev;Boost;CONFIG;COMPONENTS;context")
    list(POP_FRONT need package name)
    find_package(${name} ${need} QUIET GLOBAL)
    if(NOT ${name}_FOUND)
      list(APPEND missing ${package})
    endif()
  endforeach()
  list(JOIN missing " " missing)
  set(${result} "${missing}" PARENT_SCOPE)
endfunction()

function(isobit_add_to_wheel vendor architectures)
  set(settings -DCMAKE_BUILD_TYPE:STRING=Release -DISOBIT_WHEEL_LAYOUT:BOOL=ON
               -DISOBIT_BUILD_COMMAND:BOOL=${ISOBIT_BUILD_COMMAND} -DISOBIT_GPU:STRING=${vendor})
  list(JOIN architectures "," architectures)
  list(APPEND settings -DISOBIT_ARCHITECTURES:STRING=${architectures})
  foreach(name CMAKE_C_COMPILER CMAKE_CXX_COMPILER CMAKE_CXX_COMPILER_LAUNCHER CMAKE_CXX_FLAGS
               CMAKE_CUDA_HOST_COMPILER CMAKE_MAKE_PROGRAM CUDAToolkit_ROOT ISOBIT_GPU_FLAGS
               ISOBIT_HIGHWAY_DIR ISOBIT_HIP_COMPILER ISOBIT_TUNING ISOBIT_WERROR
               CMAKE_PREFIX_PATH SKBUILD_DATA_DIR)
    if(DEFINED ${name})
      list(JOIN ${name} "|" value)
      list(APPEND settings "-D${name}:STRING=${value}")
    endif()
  endforeach()
  set(tree ${PROJECT_BINARY_DIR}/${vendor})
  ExternalProject_Add(isobit_${vendor}
    SOURCE_DIR ${PROJECT_SOURCE_DIR} BINARY_DIR ${tree} CMAKE_CACHE_ARGS ${settings} LIST_SEPARATOR |
    BUILD_ALWAYS ON USES_TERMINAL_BUILD ON INSTALL_COMMAND "")
  install(SCRIPT ${tree}/cmake_install.cmake)
endfunction()

# As after `cmake --install`: the launcher in bin, and each build of the command in libexec.
if(ISOBIT_BUILD_COMMAND)
  isobit_find_command_packages(missing_packages)
  set(script launcher.in)
  if(missing_packages)
    message(WARNING "isobit: the wheel leaves out the command, which needs ${missing_packages}")
    set(script no_command.in)
    set(ISOBIT_BUILD_COMMAND OFF)
  endif()
  set(bin_to_commands ../libexec/isobit)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/${script} package/isobit @ONLY)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/package/isobit DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()

block(PROPAGATE ISOBIT_BUILD_COMMAND)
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
  if(nvidia IN_LIST vendors)
    set(ISOBIT_BUILD_COMMAND OFF)  # That build's command starts without a GPU too.
  endif()
  list(JOIN vendors " " vendors)
  message(STATUS "isobit: the wheel's libraries are cpu ${vendors}")
endblock()

set(ISOBIT_GPU none)
set(ISOBIT_WHEEL_LAYOUT ON)
