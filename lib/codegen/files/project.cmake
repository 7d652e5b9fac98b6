# Link the library `model` to your program. `ctest` runs the self-test.
cmake_minimum_required(VERSION 3.10)
project(model LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
find_package(Threads REQUIRED)

include(sources.cmake)
add_library(model STATIC ${MODEL_SOURCES})
target_compile_features(model PUBLIC cxx_std_17)
target_compile_options(model PRIVATE -ffp-contract=fast)
target_include_directories(model PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(model PUBLIC Threads::Threads)

add_executable(self-test main.cpp)
target_link_libraries(self-test PRIVATE model)
enable_testing()
add_test(NAME self-test COMMAND self-test WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
