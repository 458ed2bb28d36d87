# It drives the C++ compiler, which CMake tests.
set(CMAKE_ASC_COMPILER_WORKS 1 CACHE INTERNAL "")
