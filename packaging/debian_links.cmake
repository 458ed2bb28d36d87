# Makes the staged /usr/lib/belay known to the shell, man, CMake and pkg-config.

set(usr ${CPACK_TEMPORARY_DIRECTORY}/usr)
set(toolkit ${usr}/lib/belay)
file(MAKE_DIRECTORY ${usr}/bin ${usr}/lib/cmake ${usr}/share/doc/belay ${usr}/share/man/man1)

file(CREATE_LINK ../lib/belay/bin/belay ${usr}/bin/belay SYMBOLIC)
file(CREATE_LINK ../belay/share/cmake/belay ${usr}/lib/cmake/belay SYMBOLIC)

# pkg-config would not follow a link back to the toolkit.
file(READ ${toolkit}/lib64/pkgconfig/belay.pc text)
string(REPLACE "/../..\n" "/../belay\n" text "${text}")
file(WRITE ${usr}/lib/pkgconfig/belay.pc "${text}")

execute_process(COMMAND gzip -9n INPUT_FILE ${toolkit}/share/man/man1/belay.1
                OUTPUT_FILE ${usr}/share/man/man1/belay.1.gz COMMAND_ERROR_IS_FATAL ANY)

file(READ ${toolkit}/share/doc/belay/third-party-notices.txt notices)
file(WRITE ${usr}/share/doc/belay/copyright
     "belay is under the Apache License 2.0: see /usr/share/common-licenses/Apache-2.0.\n\n"
     "${notices}")
