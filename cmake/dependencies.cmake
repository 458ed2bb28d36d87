# SLEEF and xxHash. Defines SLEEF_LIBRARY, SLEEF_INCLUDE_DIR and XXHASH_INCLUDE_DIR.

option(BELAY_FETCH_DEPENDENCIES "Take SLEEF and xxHash from conda-forge if they are missing" OFF)
option(BELAY_BUNDLE_SLEEF "Put a private copy of SLEEF in the toolkit; this needs patchelf" OFF)

find_path(XXHASH_INCLUDE_DIR xxhash.h)
find_path(SLEEF_INCLUDE_DIR sleef.h)
find_library(SLEEF_LIBRARY sleef)

if(NOT (XXHASH_INCLUDE_DIR AND SLEEF_INCLUDE_DIR AND SLEEF_LIBRARY))
  set(fetched ${PROJECT_BINARY_DIR}/dependencies)
  set(fetch_status "not asked for")
  if(BELAY_FETCH_DEPENDENCIES)
    message(STATUS "Taking SLEEF and xxHash from conda-forge")
    execute_process(
      COMMAND ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/packaging/fetch_dependencies.py ${fetched}
      RESULT_VARIABLE fetch_status)
  endif()
  if(NOT fetch_status EQUAL 0)
    message(FATAL_ERROR
      "belay needs SLEEF and xxHash, with their headers. Install them and try again:\n"
      "  Debian, Ubuntu:  apt install libsleef-dev libxxhash-dev\n"
      "  conda:           conda install -c conda-forge sleef xxhash\n"
      "If they are in a folder of their own, name it in CMAKE_PREFIX_PATH.")
  endif()
  set(XXHASH_INCLUDE_DIR ${fetched}/include)
  set(SLEEF_INCLUDE_DIR ${fetched}/include)
  set(SLEEF_LIBRARY ${fetched}/lib/libsleef.so)
endif()

# The copy has a name of its own. As libsleef.so.3 on LD_LIBRARY_PATH, it would take the place of
# the newer one that a client such as PyTorch was built with.
if(BELAY_BUNDLE_SLEEF)
  find_program(PATCHELF patchelf REQUIRED)
  set(bundled ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libbelay_sleef.so)
  file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  # In this order, because strip can damage a file that patchelf has rearranged.
  execute_process(COMMAND ${CMAKE_STRIP} --strip-unneeded -o ${bundled} ${SLEEF_LIBRARY}
                  COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${PATCHELF} --set-soname libbelay_sleef.so ${bundled}
                  COMMAND_ERROR_IS_FATAL ANY)
  set(SLEEF_LIBRARY ${bundled})
  install(FILES ${bundled} DESTINATION lib64)
endif()
