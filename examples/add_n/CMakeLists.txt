cmake_minimum_required(VERSION 3.20)
project(add_n CXX)

find_package(belay REQUIRED)
belay_add_operator_package(add_n SOURCES operator.cpp kernel.cpp HEADERS aclnn_add_n.h)

add_executable(run_add_n main.cpp)
target_link_libraries(run_add_n PRIVATE add_n)
