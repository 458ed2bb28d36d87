# Build settings that make llama.cpp compile in minutes on two cores. Given to its configure step
# as CMAKE_PROJECT_INCLUDE; no source changes. ggml, with both back ends, keeps its release flags.

function(belay_quicken_llama_build)
  # The model files are many and small, and each spends its time parsing the same headers.
  get_target_property(sources llama SOURCES)
  list(FILTER sources INCLUDE REGEX "/models/")
  # This one defines a static function with the same name as one in gemma3n.cpp.
  list(FILTER sources EXCLUDE REGEX "/gemma4\\.cpp$")
  set_source_files_properties(${sources} TARGET_DIRECTORY llama PROPERTIES UNITY_GROUP models)
  set_target_properties(llama PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(target llama test-backend-ops)
    target_compile_options(${target} PRIVATE -O1)
  endforeach()

  # Argument parsing, chat templates, HTTP and report printing: nothing here is timed.
  foreach(target llama-common cpp-httplib llama-bench-impl llama-completion-impl
                 llama-perplexity-impl llama-quantize-impl)
    target_compile_options(${target} PRIVATE -O0)
  endforeach()
endfunction()

if(PROJECT_NAME STREQUAL "llama.cpp")
  cmake_language(DEFER CALL belay_quicken_llama_build)
endif()
