# A project that uses isobit. The tests copy it out of the tree.
#
# It takes isobit from SOURCE_DIR or GIT_URL if one is given, else from the installed package.

cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C ${ALSO_LANGUAGE})

if(SOURCE_DIR OR GIT_URL)
  include(fast_math.cmake)
endif()
if(SOURCE_DIR)
  add_subdirectory(${SOURCE_DIR} _deps/isobit-build)
elseif(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(isobit GIT_REPOSITORY ${GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(isobit)
else()
  find_package(isobit 0.1 REQUIRED COMPONENTS ${BUILD})
endif()

foreach(library isobit static)
  add_executable(c_${library} exact_bits.c)
  target_link_libraries(c_${library} PRIVATE isobit::${library})
  if(ALSO_LANGUAGE)
    add_executable(cpp_${library} mhc_digest.cpp)
    target_compile_features(cpp_${library} PRIVATE cxx_std_20)
    target_link_libraries(cpp_${library} PRIVATE isobit::${library})
  endif()
endforeach()

# The control: the same programs, with some of isobit compiled under our flags and run in our mode.
if(GIT_URL)
  set(hip ${isobit_SOURCE_DIR}/hip)
  add_executable(c_unprotected exact_bits.c ${hip}/ops/lut/cpu.cpp ${hip}/base/thread_pool.cpp
                 ${hip}/runtime/description.cpp)
  add_executable(cpp_unprotected mhc_digest.cpp ${hip}/ops/mhc/cpu_gates.cpp)
  file(CONFIGURE OUTPUT overlay/base/float_mode.h
       CONTENT "namespace isobit { struct DefaultFloatMode {}; }")
  target_include_directories(c_unprotected PRIVATE ${PROJECT_BINARY_DIR}/overlay)
  foreach(program c_unprotected cpp_unprotected)
    target_compile_features(${program} PRIVATE cxx_std_20)
    target_compile_options(${program} PRIVATE -fno-lto)
    target_link_libraries(${program} PRIVATE isobit::static isobit_internal_headers isobit_highway)
  endforeach()
endif()
