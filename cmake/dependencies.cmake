# SLEEF, jansson and xxHash. Defines SLEEF_LIBRARY, JANSSON_LIBRARY and each one's *_INCLUDE_DIR.

option(BELAY_FETCH_DEPENDENCIES "Take the libraries that are missing from conda-forge" OFF)
option(BELAY_BUNDLE_LIBRARIES "Put private copies of SLEEF and jansson in the toolkit; needs patchelf" OFF)

find_path(XXHASH_INCLUDE_DIR xxhash.h)
find_path(SLEEF_INCLUDE_DIR sleef.h)
find_library(SLEEF_LIBRARY sleef)
# The shared library: Debian's archive is not position-independent, and conda-forge has none. Its
# symbols carry a version, which keeps them apart from json-c's of the same names.
find_path(JANSSON_INCLUDE_DIR jansson.h)
find_library(JANSSON_LIBRARY jansson)

if(NOT (XXHASH_INCLUDE_DIR AND SLEEF_INCLUDE_DIR AND SLEEF_LIBRARY AND JANSSON_INCLUDE_DIR
        AND JANSSON_LIBRARY))
  set(fetched ${PROJECT_BINARY_DIR}/dependencies)
  set(fetch_status "not asked for")
  if(BELAY_FETCH_DEPENDENCIES)
    # PyPI has no package of SLEEF. What these depend on serves only parts that belay does not use.
    message(STATUS "Taking SLEEF, xxHash and jansson from conda-forge")
    execute_process(
      COMMAND ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/python/belay_setup/conda_forge.py
              ${fetched} --alone sleef==3.5.1 xxhash==0.8.3 jansson==2.14.1
      RESULT_VARIABLE fetch_status)
  endif()
  if(NOT fetch_status EQUAL 0)
    message(FATAL_ERROR
      "belay needs SLEEF, xxHash and jansson, with their headers. Install them and try again:\n"
      "  Debian, Ubuntu:  apt install libsleef-dev libxxhash-dev libjansson-dev\n"
      "  conda:           conda install -c conda-forge sleef xxhash jansson\n"
      "If they are in a folder of their own, name it in CMAKE_PREFIX_PATH.")
  endif()
  set(XXHASH_INCLUDE_DIR ${fetched}/include)
  set(SLEEF_INCLUDE_DIR ${fetched}/include)
  set(SLEEF_LIBRARY ${fetched}/lib/libsleef.so)
  set(JANSSON_INCLUDE_DIR ${fetched}/include)
  set(JANSSON_LIBRARY ${fetched}/lib/libjansson.so)
endif()

# A copy has a name of its own. As libsleef.so.3 on LD_LIBRARY_PATH, it would take the place of the
# newer one that a client such as PyTorch was built with.
function(belay_bundle name variable)
  find_program(PATCHELF patchelf REQUIRED)
  set(bundled ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libbelay_${name}.so)
  file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  # In this order, because strip can damage a file that patchelf has rearranged.
  execute_process(COMMAND ${CMAKE_STRIP} --strip-unneeded -o ${bundled} ${${variable}}
                  COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${PATCHELF} --set-soname libbelay_${name}.so ${bundled}
                  COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} ${bundled} PARENT_SCOPE)
  install(FILES ${bundled} DESTINATION lib64)
endfunction()

if(BELAY_BUNDLE_LIBRARIES)
  belay_bundle(sleef SLEEF_LIBRARY)
  belay_bundle(jansson JANSSON_LIBRARY)
endif()
