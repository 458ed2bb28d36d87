# The operator fuzzer. `make fuzz-operators` builds it with the sanitizers and coverage feedback.

option(BELAY_FUZZ_COVERAGE "Steer fuzz_operators by coverage; no other program links then" OFF)
if(BELAY_FUZZ_COVERAGE)
  target_compile_options(belay_objects PRIVATE -fsanitize-coverage=trace-pc)
endif()

file(GLOB fuzzer_sources CONFIGURE_DEPENDS operators/*.c)
add_executable(fuzz_operators ${fuzzer_sources})
target_link_libraries(fuzz_operators PRIVATE belay_test_support belay_internals)

add_test(NAME fuzz_operators
         COMMAND fuzz_operators --known ${CMAKE_CURRENT_SOURCE_DIR}/operators/known)
set_tests_properties(fuzz_operators PROPERTIES TIMEOUT 600)
# It gives operators outputs that overlap, which threads race to write, and ThreadSanitizer slows its
# largest calls past the limit for a hang.
if(BELAY_SANITIZE MATCHES "thread")
  set_tests_properties(fuzz_operators PROPERTIES DISABLED TRUE)
endif()
