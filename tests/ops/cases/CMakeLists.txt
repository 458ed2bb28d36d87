target_include_directories(test_ops_cases SYSTEM PRIVATE ${JANSSON_INCLUDE_DIR})
target_link_libraries(test_ops_cases PRIVATE ${JANSSON_LIBRARY})
target_compile_definitions(test_ops_cases PRIVATE BELAY_TESTS_FOLDER="${PROJECT_SOURCE_DIR}/tests")

# It has libbelay.so's name, so that once it is preloaded the other libraries use it.
add_library(recording_belay SHARED EXCLUDE_FROM_ALL recorder.c)
target_include_directories(recording_belay PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(recording_belay PRIVATE belay_objects)
get_target_property(link_options belay LINK_OPTIONS)
target_link_options(recording_belay PRIVATE ${link_options}
  LINKER:--wrap=belay_operator_prepare LINKER:--wrap=belay_operator_launch)
set_target_properties(recording_belay PROPERTIES
  OUTPUT_NAME belay LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
