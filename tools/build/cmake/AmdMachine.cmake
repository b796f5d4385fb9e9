# What this machine has: its AMD GPUs, and a ROCm that is recent enough.

# Refuses a ROCm before 6.2. HIP 5's headers are let through under a later clang, with which they
# compile our kernels though their runtime cannot load them.
function(isobit_check_rocm version_header compiler_id)
  file(READ ${version_header} text)
  string(REGEX MATCH "HIP_VERSION_MAJOR ([0-9]+).*HIP_VERSION_MINOR ([0-9]+)" found "${text}")
  set(hip ${CMAKE_MATCH_1}.${CMAKE_MATCH_2})
  string(REGEX MATCH "[0-9]+" clang "${compiler_id}")
  if(clang LESS 18 OR hip MATCHES "^6\\.[01]$")
    message(FATAL_ERROR "ROCm ${hip} (${compiler_id}) is too old: isobit needs ROCm 6.2 or later, "
                        "as clang 17's square root is inexact. Set ROCM_PATH to a later one, or "
                        "-DISOBIT_GPU=none to use the CPU")
  endif()
endfunction()

# 9.0.10 is gfx90a.
function(isobit_amd_target result version)
  if(NOT version MATCHES "^([0-9]+)\\.0?([0-9]|1[0-5])\\.0?([0-9]|1[0-5])$")
    message(FATAL_ERROR "'${version}' is not a GPU's version, such as 11.0.0: check "
                        "HSA_OVERRIDE_GFX_VERSION")
  endif()
  string(SUBSTRING 0123456789abcdef ${CMAKE_MATCH_2} 1 minor)
  string(SUBSTRING 0123456789abcdef ${CMAKE_MATCH_3} 1 stepping)
  set(${result} gfx${CMAKE_MATCH_1}${minor}${stepping} PARENT_SCOPE)
endfunction()

# The targets that ROCm will ask for. Its variables replace every GPU's version, or one node's.
function(isobit_query_amd result)
  if(NOT DEFINED ISOBIT_KFD_NODES)
    set(ISOBIT_KFD_NODES /sys/class/kfd/kfd/topology/nodes)
  endif()
  file(GLOB nodes RELATIVE ${ISOBIT_KFD_NODES} ${ISOBIT_KFD_NODES}/*)
  set(found "")
  foreach(node IN LISTS nodes)
    # The major version, then two decimal digits each for the others. A processor's is 0.
    file(STRINGS ${ISOBIT_KFD_NODES}/${node}/properties line REGEX "^gfx_target_version [1-9]")
    if(line MATCHES "([0-9]+)([0-9][0-9])([0-9][0-9])$")
      set(versions $ENV{HSA_OVERRIDE_GFX_VERSION_${node}} $ENV{HSA_OVERRIDE_GFX_VERSION}
                   ${CMAKE_MATCH_1}.${CMAKE_MATCH_2}.${CMAKE_MATCH_3})
      list(GET versions 0 version)
      isobit_amd_target(target ${version})
      list(APPEND found ${target})
    endif()
  endforeach()
  set(${result} "${found}" PARENT_SCOPE)
endfunction()
