# The target isobit_highway. Only Highway's headers are used, so nothing that we build or install
# needs its library, and a cross build can use the host's copy.

find_path(ISOBIT_HIGHWAY_DIR hwy/highway.h HINTS ${highway_SOURCE_DIR} ${hwy_SOURCE_DIR}
          DOC "The folder that holds hwy/highway.h")
if(NOT EXISTS "${ISOBIT_HIGHWAY_DIR}/hwy/highway.h")
  message(FATAL_ERROR "isobit needs the headers of Highway 1.0.3 or later. Install libhwy-dev "
                      "(Debian, Ubuntu) or libhwy (conda-forge), or set ISOBIT_HIGHWAY_DIR to the "
                      "folder that holds hwy/highway.h. It is now '${ISOBIT_HIGHWAY_DIR}'.")
endif()

block()
  # The version moved from one of these headers to the other.
  set(version "")
  foreach(header base.h highway.h)
    file(STRINGS ${ISOBIT_HIGHWAY_DIR}/hwy/${header} lines REGEX "^#define HWY_(MAJOR|MINOR|PATCH) ")
    string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
    list(APPEND version ${numbers})
  endforeach()
  list(JOIN version "." version)
  if(version VERSION_LESS 1.0.3)
    message(FATAL_ERROR "isobit needs Highway 1.0.3 or later, but ${ISOBIT_HIGHWAY_DIR} has "
                        "'${version}'. Set ISOBIT_HIGHWAY_DIR to a newer one's headers.")
  endif()
endblock()

add_library(isobit_highway INTERFACE)
target_include_directories(isobit_highway SYSTEM INTERFACE ${ISOBIT_HIGHWAY_DIR})
