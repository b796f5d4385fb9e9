# Sets ISOBIT_VENDOR to that of this machine's GPU: nvidia, amd or none. As a script, it prints it.

set(ISOBIT_VENDOR none)
if(EXISTS /dev/nvidiactl OR EXISTS /usr/lib/wsl/lib/libcuda.so.1)
  set(ISOBIT_VENDOR nvidia)
elseif(EXISTS /dev/kfd)
  set(ISOBIT_VENDOR amd)
endif()
if(CMAKE_SCRIPT_MODE_FILE)
  message(${ISOBIT_VENDOR})
endif()
