# Compiler settings, and the function that declares one layer of the library.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

option(CMAKE_UNITY_BUILD "Compile several files at once" ON)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# -O3 pays only in the few files with numeric loops, which ask for it.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CERAS_HOT_OPTIONS $<$<CONFIG:Release>:-O3>)

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
endif()

# A fused multiply-add would make folded weights depend on the CPU.
add_compile_options(-ffp-contract=off -fno-semantic-interposition)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
if(CERAS_WERROR)
  add_compile_options(-Werror)
endif()
if(CERAS_SANITIZE OR CERAS_FUZZ)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
if(CERAS_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# ceras_layer(NAME [FOLDER folder] [USES layer...] [PRIVATE library...])
# A library of the sources in the folder, which is NAME by default. Those in a folder "files" are
# data for generated projects.
function(ceras_layer name)
  cmake_parse_arguments(LAYER "" "FOLDER" "USES;PRIVATE" ${ARGN})
  if(NOT LAYER_FOLDER)
    set(LAYER_FOLDER ${name})
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${LAYER_FOLDER}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/${name}/files/")
  add_library(ceras_${name} STATIC ${sources})
  target_include_directories(ceras_${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  list(TRANSFORM LAYER_USES PREPEND ceras_)
  target_link_libraries(ceras_${name} PUBLIC ${LAYER_USES})
  foreach(header_only IN LISTS LAYER_PRIVATE)
    target_link_libraries(ceras_${name} PRIVATE $<BUILD_INTERFACE:${header_only}>)
  endforeach()
  set_target_properties(ceras_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS ceras_${name} EXPORT ceras)
endfunction()
