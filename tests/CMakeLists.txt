if(CERAS_TESTS)
  find_package(Catch2 REQUIRED)
  find_path(ONNX_TESTDATA node/test_relu/model.onnx PATHS /usr/share/libonnx-testdata/data REQUIRED
            DOC "The data folder of libonnx-testdata")

  file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.cpp)
  add_executable(ceras-tests ${unit_tests})
  if(Catch2_VERSION VERSION_LESS 3)
    add_library(catch_main OBJECT unit/main.cpp)
    target_compile_options(catch_main PRIVATE -O0 -fno-sanitize=all)
    target_link_libraries(ceras-tests PRIVATE catch_main Catch2::Catch2)
  else()
    target_link_libraries(ceras-tests PRIVATE Catch2::Catch2WithMain)
  endif()
  target_link_libraries(ceras-tests PRIVATE ceras_tool Eigen3::Eigen)
  target_compile_definitions(ceras-tests PRIVATE CERAS_ONNX_TESTDATA="${ONNX_TESTDATA}"
    CERAS_EXAMPLES="${PROJECT_SOURCE_DIR}/examples"
    $<$<BOOL:${CERAS_WEBGPU}>:CERAS_WEBGPU>)
  target_compile_options(ceras-tests PRIVATE -O0)  # They take longer to optimize than to run.
  add_test(NAME unit COMMAND ceras-tests)
endif()

if(CERAS_FUZZ)
  foreach(name model rules weights)
    add_executable(fuzz-${name} fuzz/${name}.cpp)
    target_link_libraries(fuzz-${name} PRIVATE ceras_tool)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()
