# The tarball and the Debian package, for CPack. packaging/build.sh makes them, and the wheel.

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_FILE_NAME belay-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The belay maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/packaging/cpack_options.cmake)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libdw1 | libdw1t64, liblapack3 | liblapack.so.3, libucx0")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"belay runs programs written for an Ascend NPU, unchanged, on a machine that
has none. A checker says where they misuse the API.")

include(CPack)
