# CPack reads this once for each kind of package.

# Clients take the toolkit's folder as a whole, and its libraries have the vendor's names, so it
# stays off the system's search paths.
if(CPACK_GENERATOR STREQUAL DEB)
  set(CPACK_PACKAGING_INSTALL_PREFIX /usr/lib/belay)
  set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian_links.cmake)
endif()
