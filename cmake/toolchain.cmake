# Compiler options and dependencies, gathered in the target belay_options.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib64)

set(BELAY_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)

find_package(Threads REQUIRED)
find_package(Python3 3.8 REQUIRED COMPONENTS Interpreter)
include(${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake)

add_library(belay_options INTERFACE)
target_include_directories(belay_options INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${BELAY_GENERATED_DIR}/include)
target_include_directories(belay_options SYSTEM INTERFACE
  ${XXHASH_INCLUDE_DIR} ${SLEEF_INCLUDE_DIR} ${JANSSON_INCLUDE_DIR})
target_compile_definitions(belay_options INTERFACE _GNU_SOURCE)
# Contraction is off so that fusing, or a different compiler, changes no bit; FMA is written out.
target_compile_options(belay_options INTERFACE
  -Wall -Wextra -Wshadow -Wvla -ffp-contract=off -fno-math-errno -fno-semantic-interposition
  $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>
  $<$<BOOL:${BELAY_WERROR}>:-Werror>)
target_link_libraries(belay_options INTERFACE Threads::Threads m ${CMAKE_DL_LIBS})

if(BELAY_SANITIZE)
  target_compile_options(belay_options INTERFACE
    -fsanitize=${BELAY_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(belay_options INTERFACE -fsanitize=${BELAY_SANITIZE})
endif()
