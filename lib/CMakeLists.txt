ceras_layer(support PRIVATE nlohmann_json::nlohmann_json SOURCES
  support/abridge.cpp support/input_file.cpp support/output_file.cpp support/temporary.cpp
  support/files.cpp support/folder.cpp support/hash.cpp support/json.cpp support/json_parse.cpp
  support/process.cpp support/text.cpp support/zip.cpp)
target_include_directories(ceras_support SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR} ${ZIP_INCLUDE_DIR})
target_link_libraries(ceras_support PRIVATE ${XXHASH_LIBRARY} ${ZIP_LIBRARY})
target_link_libraries(ceras_support PUBLIC fmt::fmt Threads::Threads)
target_compile_features(ceras_support PUBLIC cxx_std_20)

ceras_layer(kernels SOURCES
  kernels/context.cpp kernels/convert.cpp kernels/doubles.cpp kernels/elementwise.cpp
  kernels/floats.cpp kernels/indexing.cpp kernels/layers.cpp kernels/movement.cpp kernels/reduce.cpp
  kernels/warp.cpp)
set_target_properties(ceras_kernels PROPERTIES CXX_STANDARD 17)
target_compile_options(ceras_kernels PRIVATE ${CERAS_HOT_OPTIONS})
target_link_libraries(ceras_kernels PUBLIC Threads::Threads)
set_source_files_properties(kernels/floats.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

ceras_layer(ir USES support kernels SOURCES
  ir/attrs.cpp ir/contents.cpp ir/draft.cpp ir/graph.cpp ir/names.cpp ir/patch.cpp ir/tensor.cpp
  ir/types.cpp ir/verify.cpp)

ceras_layer(plan USES ir SOURCES
  plan/arena.cpp plan/array.cpp plan/builder.cpp plan/indexing.cpp plan/plan.cpp plan/products.cpp)

ceras_layer(ops USES plan SOURCES
  ops/activation.cpp ops/binary.cpp ops/bind.cpp ops/common.cpp ops/constants.cpp ops/conv.cpp
  ops/cumulative.cpp ops/grid_sample.cpp ops/indexing.cpp
  ops/infer.cpp ops/lowering.cpp ops/matmul.cpp ops/movement.cpp ops/normalization.cpp ops/pool.cpp
  ops/opsets.cpp ops/sparse.cpp
  ops/quantize.cpp ops/reduce.cpp ops/registry.cpp ops/reshape.cpp ops/resize.cpp ops/selection.cpp
  ops/shader.cpp ops/slice.cpp ops/unary.cpp ops/window.cpp)

ceras_layer(rewrite USES ops SOURCES
  rewrite/activations.cpp rewrite/commit.cpp rewrite/driver.cpp rewrite/weights.cpp)

ceras_layer(exec USES rewrite SOURCES
  exec/check_model.cpp exec/check_rewrite.cpp exec/circuit_recorder.cpp exec/compare.cpp exec/compare_runs.cpp
  exec/cpu_session.cpp exec/evaluator.cpp exec/interpreted_session.cpp exec/planner.cpp
  exec/random.cpp exec/selections.cpp exec/test_integers.cpp exec/test_sizes.cpp exec/verifier.cpp)

if(CERAS_WEBGPU)
  ceras_layer(webgpu USES exec SOURCES
    exec/webgpu/api.cpp exec/webgpu/device.cpp exec/webgpu/dispatch.cpp exec/webgpu/fuse.cpp
    exec/webgpu/lower.cpp exec/webgpu/pool.cpp exec/webgpu/session.cpp exec/webgpu/user_shader.cpp)
  file(GLOB SHADER_FILES CONFIGURE_DEPENDS exec/webgpu/shaders/*.wgsl)
  ceras_embed(ceras_webgpu shaderFiles ${SHADER_FILES})
  target_include_directories(ceras_webgpu SYSTEM PUBLIC $<BUILD_INTERFACE:${WGPU_INCLUDE_DIR}>)
  target_compile_definitions(ceras_webgpu PRIVATE CERAS_WGPU_LIBRARY="${WGPU_LIBRARY}")
  target_link_libraries(ceras_webgpu PRIVATE ${CMAKE_DL_LIBS})
else()
  ceras_layer(webgpu USES exec SOURCES exec/webgpu/absent.cpp)
endif()

ceras_layer(rules USES exec SOURCES
  rules/datum.cpp rules/draft.cpp rules/interpreter.cpp rules/matcher.cpp rules/operators.cpp
  rules/rule_file.cpp rules/rule_pass.cpp rules/shader.cpp rules/syntax.cpp rules/validate.cpp
  ${PROJECT_BINARY_DIR}/rule_library.cpp)

ceras_layer(target USES rules SOURCES
  target/assign.cpp target/fit.cpp target/placement.cpp target/target.cpp)

ceras_layer(keras USES rules SOURCES
  formats/keras/absorb.cpp formats/keras/activations.cpp formats/keras/arithmetic.cpp
  formats/keras/calls.cpp formats/keras/hdf5.cpp formats/keras/indexing.cpp formats/keras/layer.cpp
  formats/keras/model.cpp formats/keras/normalizations.cpp formats/keras/ports.cpp
  formats/keras/reader.cpp formats/keras/rescaling.cpp formats/keras/reshapes.cpp
  formats/keras/terms.cpp formats/keras/training.cpp formats/keras/translate.cpp
  formats/keras/weights_by_class.cpp formats/keras/weights_by_name.cpp formats/keras/windows.cpp)
target_include_directories(ceras_keras SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})
target_link_libraries(ceras_keras PRIVATE ${CERAS_HDF5_LIBRARIES})

ceras_layer(formats USES keras SOURCES
  formats/formats.cpp formats/npy.cpp formats/safetensors.cpp
  formats/pending_model.cpp formats/onnx/data_file.cpp
  formats/ceras/reader.cpp formats/ceras/values.cpp formats/ceras/weights_file.cpp
  formats/ceras/writer.cpp
  formats/onnx/custom.cpp formats/onnx/lower.cpp formats/onnx/reader.cpp formats/onnx/tensor_reader.cpp
  formats/onnx/annotations.cpp formats/onnx/declarations.cpp formats/onnx/sparse.cpp
  formats/onnx/wire.cpp formats/onnx/writer.cpp)
target_include_directories(ceras_formats SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

ceras_layer(emit USES target SOURCES
  emit/diagram.cpp emit/dot.cpp emit/placement.cpp emit/report.cpp emit/statistics.cpp emit/summary.cpp
  emit/cpp/calls.cpp emit/cpp/layers.cpp emit/cpp/project.cpp emit/cpp/spelling.cpp
  emit/html/facts.cpp emit/html/layout.cpp emit/html/page.cpp)
file(GLOB VIEWER_FILES CONFIGURE_DEPENDS emit/html/assets/*)
ceras_embed(ceras_emit viewerFiles ${VIEWER_FILES})
file(GLOB KERNEL_FILES CONFIGURE_DEPENDS kernels/*.?pp)
file(GLOB PROJECT_FILES CONFIGURE_DEPENDS emit/cpp/files/*)
ceras_embed(ceras_emit kernelFiles ${KERNEL_FILES})
ceras_embed(ceras_emit projectFiles ${PROJECT_FILES})

ceras_layer(tool USES emit formats passes webgpu PRIVATE CLI11::CLI11 SOURCES
  tool/command_line.cpp tool/input_shapes.cpp tool/job.cpp tool/opt_main.cpp tool/pipeline.cpp
  tool/program.cpp tool/read_back.cpp tool/same_layers.cpp tool/signals.cpp
  tool/run/dump.cpp tool/run/inputs.cpp tool/run/measurement.cpp tool/run/new_op.cpp
  tool/run/op_case.cpp tool/run/run_job.cpp tool/run/run_main.cpp tool/run/test_op.cpp)
ceras_embed(ceras_tool operatorTemplate
  tool/run/template/operator.json tool/run/template/operator.wgsl)
target_compile_definitions(ceras_tool PUBLIC $<BUILD_INTERFACE:CERAS_VERSION="${PROJECT_VERSION}">)
