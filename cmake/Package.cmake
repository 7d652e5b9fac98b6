# Installation, find_package(ceras) and CPack.

include(CMakePackageConfigHelpers)

add_library(ceras INTERFACE)
target_link_libraries(ceras INTERFACE ceras_tool)
add_library(ceras::ceras ALIAS ceras)
install(TARGETS ceras EXPORT ceras)

set(CERAS_CMAKE_DIR ${CMAKE_INSTALL_LIBDIR}/cmake/ceras)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/ceras-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(EXPORT ceras NAMESPACE ceras:: FILE ceras-targets.cmake DESTINATION ${CERAS_CMAKE_DIR})
install(FILES cmake/ceras-config.cmake ${PROJECT_BINARY_DIR}/ceras-config-version.cmake
        DESTINATION ${CERAS_CMAKE_DIR})
install(DIRECTORY include/ceras TYPE INCLUDE)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(SCRIPT cmake/Notices.cmake)
install(CODE "ceras_copy_notices(\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_DOCDIR}/licences \${CERAS_BUILT_IN})")
install(DIRECTORY docs examples rules TYPE DOC PATTERN out EXCLUDE PATTERN __pycache__ EXCLUDE)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_NAME ceras-opt)
set(CPACK_PACKAGE_CONTACT "The ceras-opt authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "graphviz, libexif-dev, libfmt-dev, libglib2.0-dev, libhdf5-dev, \
libcsv-dev, libjpeg-dev, libspng-dev, libwebp-dev, libxxhash-dev, libzip-dev")
include(CPack)
