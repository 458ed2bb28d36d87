# Endurance tests, linked as a user's program would be. Each takes a second or two as it is, and
# runs at full depth with --full, which a pattern of test names may follow. soak_large needs 9 GiB.

add_library(soak_support STATIC soak.c frame.c exact.c families.c)
target_link_libraries(soak_support PUBLIC belay_test_support belay)

add_custom_target(soak_programs)
foreach(name allocation far_strides growth large process threads)
  add_executable(soak_${name} ${name}.c)
  target_link_libraries(soak_${name} PRIVATE soak_support)
  add_dependencies(soak_programs soak_${name})
endforeach()
target_sources(soak_allocation PRIVATE faults.c)

# This one is not linked to belay, which it must be able to close.
add_executable(soak_unload unload.c)
target_link_libraries(soak_unload PRIVATE belay_options)
target_compile_definitions(soak_unload PRIVATE RUNTIME_LIBRARY="$<TARGET_FILE:ascendcl>")
add_dependencies(soak_unload ascendcl)
add_dependencies(soak_programs soak_unload)

# soak_large has no quick form.
foreach(name allocation far_strides growth process threads unload)
  add_test(NAME soak_${name} COMMAND soak_${name})
  set_tests_properties(soak_${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()
