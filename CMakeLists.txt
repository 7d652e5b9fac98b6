cmake_minimum_required(VERSION 3.22)
project(ceras VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "A model-structure optimizer for CNNs on edge devices")

option(CERAS_TESTS "Build the C++ tests" OFF)
option(CERAS_WERROR "Treat compiler warnings as errors" OFF)
option(CERAS_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(CERAS_FUZZ "Build the libFuzzer targets (needs Clang)" OFF)

include(GNUInstallDirs)
include(cmake/Compiler.cmake)

find_package(CLI11 REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)

include(cmake/RuleLibrary.cmake)
add_subdirectory(lib)
add_subdirectory(passes)
add_subdirectory(cmd)
enable_testing()
add_subdirectory(tests)
include(cmake/Package.cmake)
