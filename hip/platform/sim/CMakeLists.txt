# The simulator and its build of the kernel files, for the command and the tests only. They are
# object libraries because nothing refers to them: they register themselves at start-up.

set(Boost_USE_STATIC_LIBS ON)
find_package(Boost CONFIG REQUIRED COMPONENTS context GLOBAL)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
isobit_join(sources hip.simulator)
add_library(isobit_simulator OBJECT ${sources})
target_link_libraries(isobit_simulator PUBLIC isobit_internal_headers Boost::context)
target_compile_options(isobit_simulator PRIVATE -O2 ${ISOBIT_PLAIN_FRAMES})

set_source_files_properties(${ISOBIT_KERNEL_SOURCES} PROPERTIES LANGUAGE CXX)
add_library(isobit_simulated_kernels OBJECT ${ISOBIT_KERNEL_SOURCES})
target_link_libraries(isobit_simulated_kernels PRIVATE isobit_internal_headers)
# Higher levels cost more in compile time than they save in running.
target_compile_options(isobit_simulated_kernels PRIVATE -O1)
