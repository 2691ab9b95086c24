# A user's project. The tests add its sources from examples/.
cmake_minimum_required(VERSION 3.20)
project(consumer C CXX)
find_package(tenon 0.1 REQUIRED)

add_executable(classify classify.cpp)
target_link_libraries(classify tenon::tenon)
add_executable(digits digits.c)
target_link_libraries(digits tenon::c)
add_library(tenon_plain MODULE plain.c)
target_link_libraries(tenon_plain tenon::plugin)
add_custom_target(version ALL COMMAND tenon::cli --version)
