# The commands, and the folders and files in which clients expect to find a toolkit. The build tree
# has the same layout as an installed one, so <build>/bin/belay works once `toolkit` is built.

# The release whose behaviour clients should expect. They switch code paths on it.
set(BELAY_CANN_VERSION 9.1.0)
string(REPLACE . "\",\"" parts ${BELAY_CANN_VERSION})
set_property(SOURCE src/runtime/api.c APPEND PROPERTY COMPILE_DEFINITIONS
  BELAY_CANN_VERSION="${BELAY_CANN_VERSION}" BELAY_CANN_VERSION_PARTS="${parts}")

# The command has its own copy of the few internals that it uses, so the library exports none.
file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(belay_command ${cli_sources}
  src/base/bytes.c src/base/json.c src/base/settings.c src/base/text_file.c src/base/utf8.c
  src/check/rules.c src/check/sarif.c)
target_link_libraries(belay_command PRIVATE belay_options belay ${JANSSON_LIBRARY})
set_target_properties(belay_command PROPERTIES
  OUTPUT_NAME belay RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  INSTALL_RPATH "$ORIGIN/../lib64" BUILD_WITH_INSTALL_RPATH ON)
# DT_RPATH outranks LD_LIBRARY_PATH: the command describes its own toolkit, whichever is active.
target_link_options(belay_command PRIVATE LINKER:--disable-new-dtags)

add_custom_target(toolkit DEPENDS belay_command ${BELAY_THIN_LIBRARIES})
install(TARGETS belay_command belay ${BELAY_THIN_LIBRARIES}
        RUNTIME DESTINATION bin LIBRARY DESTINATION lib64)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/include)
file(CREATE_LINK belay ${PROJECT_BINARY_DIR}/bin/npu-smi SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/bin/npu-smi DESTINATION bin)

# torch-npu runs msprof, and requires the script at this place, which it finds from the command's.
set(msprof tools/profiler/profiler_tool/analysis/msprof)
configure_file(tools/msprof.py ${msprof}/msprof.py COPYONLY)
file(CREATE_LINK ../${msprof}/msprof.py ${PROJECT_BINARY_DIR}/bin/msprof SYMBOLIC)
install(PROGRAMS tools/msprof.py DESTINATION ${msprof})
install(FILES ${PROJECT_BINARY_DIR}/bin/msprof DESTINATION bin)

file(GLOB header_paths CONFIGURE_DEPENDS include/*)
foreach(path IN LISTS header_paths ITEMS ${BELAY_GENERATED_DIR}/include/aclnnop)
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK ${path} ${PROJECT_BINARY_DIR}/include/${name} SYMBOLIC)
endforeach()
install(DIRECTORY include/ ${BELAY_GENERATED_DIR}/include/ DESTINATION include)

configure_file(cmake/set_env.sh set_env.sh COPYONLY)
install(FILES cmake/set_env.sh DESTINATION .)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/suppressions ${PROJECT_BINARY_DIR}/share/belay SYMBOLIC)
install(DIRECTORY suppressions/ DESTINATION share/belay)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python ${PROJECT_BINARY_DIR}/python/site-packages SYMBOLIC)
# Its entry points are in .egg-info folders, since a wheel drops any .dist-info but its own.
install(DIRECTORY python/ DESTINATION python/site-packages PATTERN __pycache__ EXCLUDE)
install(FILES LICENSE README.md packaging/third-party-notices.txt DESTINATION share/doc/belay)
install(DIRECTORY docs DESTINATION share/doc/belay)

# Every release keeps the interface of those before it.
include(CMakePackageConfigHelpers)
write_basic_package_version_file(share/cmake/belay/belayConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
configure_file(cmake/belayConfig.cmake share/cmake/belay/belayConfig.cmake COPYONLY)
configure_file(cmake/belay.pc.in lib64/pkgconfig/belay.pc @ONLY)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/cmake DESTINATION share)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib64/pkgconfig DESTINATION lib64)

set(man_page ${PROJECT_BINARY_DIR}/share/man/man1/belay.1)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/man/man1)
add_custom_command(
  OUTPUT ${man_page}
  COMMAND Python3::Interpreter tools/man_page.py ${PROJECT_VERSION} ${man_page}
  DEPENDS tools/man_page.py packaging/belay.1.in docs/toolkit.md docs/settings.md
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMENT "Writing the man page"
  VERBATIM)
add_custom_target(man_page ALL DEPENDS ${man_page})
add_dependencies(toolkit man_page)
install(FILES ${man_page} DESTINATION share/man/man1)

# torch-npu requires these folders, and reads torch.version.cann from the last file. Each folder
# holds a file, so that no archive drops it.
foreach(file compiler/version.info opp/version.info runtime/version.info
             ascend_toolkit_install.info)
  file(CONFIGURE OUTPUT ${file} CONTENT "version=${BELAY_CANN_VERSION}\n")
  cmake_path(GET file PARENT_PATH dir)
  install(FILES ${PROJECT_BINARY_DIR}/${file} DESTINATION ./${dir})
endforeach()
