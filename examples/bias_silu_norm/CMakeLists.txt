cmake_minimum_required(VERSION 3.20)
project(bias_silu_norm C)

find_package(belay REQUIRED)
belay_add_operator_package(bias_silu_norm SOURCES operator.c HEADERS aclnn_bias_silu_norm.h)
target_link_libraries(bias_silu_norm PRIVATE m)

add_executable(run_bias_silu_norm main.c)
target_link_libraries(run_bias_silu_norm PRIVATE bias_silu_norm m)
