# The Python package's extension module, which the package looks for beside its library.

find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
# A free-threaded Python, such as cpython-313t, has no stable ABI.
if(NOT Python_FOUND OR Python_SOABI MATCHES "^cpython-[0-9]+t" OR
   NOT Python_INTERPRETER_ID MATCHES "^(Python|Anaconda)$")
  message(STATUS "isobit: no headers of CPython 3.11 or later, so calls from Python will cost more")
  return()
endif()

add_library(isobit_replay MODULE arguments.cpp module.cpp plan.cpp)
set_target_properties(isobit_replay PROPERTIES PREFIX "" OUTPUT_NAME _replay SUFFIX .abi3.so)
target_compile_definitions(isobit_replay PRIVATE Py_LIMITED_API=0x030b0000)
target_include_directories(isobit_replay PRIVATE ${PROJECT_SOURCE_DIR}/include)
# With fast math on the link line, importing it would make the process flush subnormals.
target_link_libraries(isobit_replay PRIVATE Python::Module
                      -O3 -fno-fast-math -fno-unsafe-math-optimizations)
if(ISOBIT_WHEEL_LAYOUT)
  install(TARGETS isobit_replay DESTINATION isobit/lib)
endif()
