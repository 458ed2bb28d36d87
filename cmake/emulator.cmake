# What tests need to build and start programs themselves: BELAY_TEST_CC and BELAY_TEST_CXX, and in
# a cross build the script that tests/support/emulator.py looks for.

# Writes the script cross/`name`, which runs the remaining arguments followed by its own.
function(belay_write_wrapper name)
  list(TRANSFORM ARGN REPLACE "'" "'\\\\''")
  list(JOIN ARGN "' '" command)
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/cross/${name}
       CONTENT "#!/bin/sh\nexec '${command}' \"$@\"\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endfunction()

set(BELAY_TEST_CC ${CMAKE_C_COMPILER})
set(BELAY_TEST_CXX ${CMAKE_CXX_COMPILER})
if(CMAKE_CROSSCOMPILING_EMULATOR)
  set_property(TARGET Python3::Interpreter PROPERTY CROSSCOMPILING_EMULATOR "")  # it is the host's
  belay_write_wrapper(emulator ${CMAKE_CROSSCOMPILING_EMULATOR})
  belay_write_wrapper(cc ${CMAKE_C_COMPILER} --sysroot=${CMAKE_SYSROOT})
  belay_write_wrapper(c++ ${CMAKE_CXX_COMPILER} --sysroot=${CMAKE_SYSROOT})
  set(BELAY_TEST_CC ${PROJECT_BINARY_DIR}/cross/cc)
  set(BELAY_TEST_CXX ${PROJECT_BINARY_DIR}/cross/c++)
endif()
