# libbelay.so, which holds all code and state, and the same objects as an archive for the tests.

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER library_sources EXCLUDE REGEX "\\.isa\\.c$|/src/cli/")

add_library(belay_objects OBJECT
  ${library_sources} ${BELAY_VARIANT_SOURCES} ${BELAY_OPERATOR_SOURCES})
target_link_libraries(belay_objects PUBLIC belay_options ${SLEEF_LIBRARY} ${JANSSON_LIBRARY})
target_compile_definitions(belay_objects PRIVATE BELAY_VERSION="${PROJECT_VERSION}")

add_library(belay SHARED)
target_link_libraries(belay PRIVATE belay_objects)
target_link_options(belay PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map LINKER:-Bsymbolic-functions)
# Workers outlive dlclose, so their code must stay mapped.
target_link_options(belay PRIVATE LINKER:-z,nodelete)
if(BELAY_BUNDLE_LIBRARIES)
  set_target_properties(belay PROPERTIES INSTALL_RPATH "$ORIGIN" BUILD_WITH_INSTALL_RPATH ON)
  # A DT_RUNPATH would hide the program's DT_RPATH from dlopen, and with it conda's UCX and LAPACK.
  target_link_options(belay PRIVATE LINKER:--disable-new-dtags)
endif()
if(NOT BELAY_SANITIZE)
  target_link_options(belay PRIVATE LINKER:--no-undefined)
endif()

add_library(belay_internals STATIC EXCLUDE_FROM_ALL)
target_link_libraries(belay_internals PUBLIC belay_objects)
