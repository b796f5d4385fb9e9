# `cmake --install` and CPack.
#
# A build's files go under its name (nvidia, amd or cpu), so that the three share a prefix. The
# plain names, such as lib/libisobit.so, are links to the build that was installed last.

# ROCm is seldom on the loader's path.
set_target_properties(isobit PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

if(ISOBIT_WHEEL_LAYOUT)
  # A wheel holds no links. And with a soname of its own, the Python package's library never stands
  # in for the one that another extension module was linked with.
  set_target_properties(isobit PROPERTIES OUTPUT_NAME isobit_${ISOBIT_BUILD_NAME})
  set_property(TARGET isobit PROPERTY VERSION)
  set_property(TARGET isobit PROPERTY SOVERSION)
  install(TARGETS isobit DESTINATION isobit/lib)
  if(TARGET isobit_command)
    set_target_properties(isobit_command PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS isobit_command
            DESTINATION ${SKBUILD_DATA_DIR}/libexec/isobit/${ISOBIT_BUILD_NAME})
  endif()
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(here ${CMAKE_CURRENT_LIST_DIR})
set(staged ${PROJECT_BINARY_DIR}/package)
set(library_dir ${CMAKE_INSTALL_LIBDIR}/isobit/${ISOBIT_BUILD_NAME})
set(cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/isobit)
set(pkgconfig_dir ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

function(isobit_install_link folder name target)
  file(MAKE_DIRECTORY ${staged}/links)
  file(CREATE_LINK ${target} ${staged}/links/${name} SYMBOLIC)
  install(FILES ${staged}/links/${name} DESTINATION ${folder})
endfunction()

install(TARGETS isobit isobit_static DESTINATION ${library_dir})
foreach(name libisobit.so libisobit.so.${ISOBIT_ABI_VERSION} libisobit.a)
  isobit_install_link(${CMAKE_INSTALL_LIBDIR} ${name} isobit/${ISOBIT_BUILD_NAME}/${name})
endforeach()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/isobit TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)

if(TARGET isobit_command)
  set_target_properties(isobit_command PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  set(command_dir ${CMAKE_INSTALL_LIBEXECDIR}/isobit)
  install(TARGETS isobit_command DESTINATION ${command_dir}/${ISOBIT_BUILD_NAME})
  file(RELATIVE_PATH bin_to_commands ${CMAKE_INSTALL_FULL_BINDIR}
       ${CMAKE_INSTALL_FULL_LIBEXECDIR}/isobit)
  configure_file(${here}/launcher.in ${staged}/isobit @ONLY)
  install(PROGRAMS ${staged}/isobit TYPE BIN)
endif()

# What the static library needs.
set(system_libraries ${ISOBIT_CXX_RUNTIME} pthread dl rt)
set(runtime "")
if(ISOBIT_VENDOR STREQUAL "nvidia")
  set(runtime cudart_static)
  get_target_property(runtime_file CUDA::cudart_static IMPORTED_LOCATION)
elseif(ISOBIT_VENDOR STREQUAL "amd")
  set(runtime amdhip64)
  set(runtime_file ${ISOBIT_HIP_LIBRARY})
endif()
list(TRANSFORM system_libraries PREPEND -l OUTPUT_VARIABLE private_flags)
set(runtime_dir "")
if(runtime)
  get_filename_component(runtime_dir ${runtime_file} DIRECTORY)
  list(PREPEND private_flags -L${runtime_dir} -l${runtime})
endif()
list(JOIN private_flags " " private_flags)

configure_package_config_file(${here}/isobitConfig.cmake.in ${staged}/isobitConfig.cmake
  INSTALL_DESTINATION ${cmake_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
configure_file(${here}/build.cmake.in ${staged}/isobit-${ISOBIT_BUILD_NAME}.cmake @ONLY)
write_basic_package_version_file(${staged}/isobitConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${staged}/isobitConfig.cmake ${staged}/isobitConfigVersion.cmake
              ${staged}/isobit-${ISOBIT_BUILD_NAME}.cmake DESTINATION ${cmake_dir})

file(RELATIVE_PATH pkgconfig_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${here}/isobit.pc.in ${staged}/isobit-${ISOBIT_BUILD_NAME}.pc @ONLY)
install(FILES ${staged}/isobit-${ISOBIT_BUILD_NAME}.pc DESTINATION ${pkgconfig_dir})
isobit_install_link(${pkgconfig_dir} isobit.pc isobit-${ISOBIT_BUILD_NAME}.pc)

if(PROJECT_IS_TOP_LEVEL)
  # Every build's tarball has the same top folder, so that they unpack into one prefix.
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME
      isobit-${PROJECT_VERSION}-${ISOBIT_BUILD_NAME}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_INCLUDE_TOPLEVEL_DIRECTORY OFF)
  set(CPACK_PACKAGING_INSTALL_PREFIX /isobit-${PROJECT_VERSION})
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git(/|$)" "^${PROJECT_SOURCE_DIR}/build/")
  include(CPack)
endif()
