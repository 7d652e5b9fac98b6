ceras_layer(support PRIVATE nlohmann_json::nlohmann_json SOURCES
  support/files.cpp support/json.cpp support/json_parse.cpp support/text.cpp)
target_link_libraries(ceras_support PUBLIC fmt::fmt)
target_compile_features(ceras_support PUBLIC cxx_std_20)

ceras_layer(kernels SOURCES
  kernels/activation.cpp kernels/gather.cpp kernels/gemm.cpp kernels/window.cpp)
set_target_properties(ceras_kernels PROPERTIES CXX_STANDARD 17)
target_compile_options(ceras_kernels PRIVATE ${CERAS_HOT_OPTIONS})

ceras_layer(ir USES support SOURCES
  ir/attrs.cpp ir/contents.cpp ir/convert.cpp ir/draft.cpp ir/graph.cpp ir/names.cpp ir/patch.cpp
  ir/tensor.cpp ir/types.cpp ir/verify.cpp)

ceras_layer(ops USES ir kernels SOURCES
  ops/activation.cpp ops/binary.cpp ops/bind.cpp ops/common.cpp ops/constants.cpp ops/conv.cpp
  ops/infer.cpp ops/matmul.cpp ops/movement.cpp ops/normalization.cpp ops/pool.cpp
  ops/quantize.cpp ops/reduce.cpp ops/registry.cpp ops/reshape.cpp ops/resize.cpp ops/slice.cpp
  ops/unary.cpp ops/window.cpp)

ceras_layer(rewrite USES ops SOURCES rewrite/activations.cpp rewrite/commit.cpp rewrite/driver.cpp)

ceras_layer(exec USES rewrite SOURCES
  exec/check_model.cpp exec/check_rewrite.cpp exec/compare.cpp exec/evaluator.cpp exec/random.cpp
  exec/verifier.cpp)

ceras_layer(rules USES exec SOURCES
  rules/datum.cpp rules/interpreter.cpp rules/matcher.cpp rules/operators.cpp rules/rule_file.cpp
  rules/rule_pass.cpp rules/syntax.cpp rules/validate.cpp ${PROJECT_BINARY_DIR}/rule_library.cpp)

ceras_layer(target USES rules SOURCES target/fit.cpp target/placement.cpp target/target.cpp)

ceras_layer(formats USES rules SOURCES
  formats/formats.cpp formats/npy.cpp formats/safetensors.cpp
  formats/ceras/reader.cpp formats/ceras/values.cpp formats/ceras/weights_file.cpp
  formats/ceras/writer.cpp
  formats/onnx/custom.cpp formats/onnx/lower.cpp formats/onnx/reader.cpp formats/onnx/tensor_reader.cpp
  formats/onnx/wire.cpp formats/onnx/writer.cpp)
target_include_directories(ceras_formats SYSTEM PRIVATE
  ${PROTOZERO_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR} ${ZIP_INCLUDE_DIR})
target_link_libraries(ceras_formats PRIVATE ${XXHASH_LIBRARY} ${ZIP_LIBRARY})

ceras_layer(emit USES target SOURCES
  emit/diagram.cpp emit/dot.cpp emit/placement.cpp emit/report.cpp emit/statistics.cpp emit/summary.cpp)

ceras_layer(tool USES emit formats passes PRIVATE CLI11::CLI11 SOURCES
  tool/command_line.cpp tool/input_shapes.cpp tool/job.cpp tool/opt_main.cpp tool/pipeline.cpp)
target_compile_definitions(ceras_tool PRIVATE CERAS_VERSION="${PROJECT_VERSION}")

set_source_files_properties(ir/convert.cpp ops/binary.cpp
  PROPERTIES COMPILE_OPTIONS "${CERAS_HOT_OPTIONS}")
