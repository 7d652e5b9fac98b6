cmake_minimum_required(VERSION 3.22)
project(my-opt LANGUAGES CXX)

find_package(ceras 0.1 REQUIRED)
add_executable(my-opt main.cpp)
target_link_libraries(my-opt PRIVATE ceras::ceras)

add_executable(my-run run.cpp)
target_link_libraries(my-run PRIVATE ceras::ceras)
