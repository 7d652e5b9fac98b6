# The layers, lowest first. scripts/layers.py holds their includes to what they USE.

ceras_layer(support)
target_include_directories(ceras_support SYSTEM PRIVATE
  ${GLIB_INCLUDE_DIRS} ${XXHASH_INCLUDE_DIR} ${ZIP_INCLUDE_DIR})
target_link_libraries(ceras_support PRIVATE ${GLIB_LINK_LIBRARIES} ${XXHASH_LIBRARY} ${ZIP_LIBRARY})
target_link_libraries(ceras_support PUBLIC fmt::fmt Threads::Threads
  $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_compile_features(ceras_support PUBLIC cxx_std_20)

ceras_layer(kernels)
set_target_properties(ceras_kernels PROPERTIES CXX_STANDARD 17)
target_compile_options(ceras_kernels PRIVATE ${CERAS_HOT_OPTIONS})
target_link_libraries(ceras_kernels PUBLIC Threads::Threads)
set_source_files_properties(kernels/floats.cpp kernels/integer_targets.cpp
  PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

ceras_layer(metrics USES support)
ceras_layer(ir USES support kernels)
ceras_layer(plan USES ir)
ceras_layer(ops USES plan)
ceras_layer(eval USES ops)
ceras_layer(rewrite USES ops)
ceras_layer(analysis USES eval rewrite)
ceras_layer(runtime USES eval rewrite)

ceras_layer(webgpu USES runtime)
if(CERAS_WEBGPU)
  set(unused ${CMAKE_CURRENT_SOURCE_DIR}/webgpu/absent.cpp)
  file(GLOB SHADER_FILES CONFIGURE_DEPENDS webgpu/shaders/*.wgsl)
  ceras_embed(ceras_webgpu shaderFiles ${SHADER_FILES})
  target_include_directories(ceras_webgpu SYSTEM PUBLIC $<BUILD_INTERFACE:${WGPU_INCLUDE_DIR}>)
  target_compile_definitions(ceras_webgpu PRIVATE CERAS_WGPU_LIBRARY="${WGPU_LIBRARY}")
  target_link_libraries(ceras_webgpu PRIVATE ${CMAKE_DL_LIBS})
else()
  get_target_property(unused ceras_webgpu SOURCES)
  list(FILTER unused EXCLUDE REGEX "/absent.cpp$")
endif()
set_source_files_properties(${unused} PROPERTIES HEADER_FILE_ONLY ON)

ceras_layer(rules USES analysis)
target_sources(ceras_rules PRIVATE ${PROJECT_BINARY_DIR}/rule_library.cpp)

ceras_layer(formats USES rules)
target_include_directories(ceras_formats SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS} ${PROTOZERO_INCLUDE_DIR} ${FLATBUFFERS_INCLUDE_DIR})
target_link_libraries(ceras_formats PRIVATE ${CERAS_HDF5_LIBRARIES})

ceras_layer(data USES formats metrics)
target_include_directories(ceras_data SYSTEM PRIVATE ${GLIB_INCLUDE_DIRS} ${IMAGES_INCLUDE_DIRS} ${STB_INCLUDE_DIR})
target_link_libraries(ceras_data PRIVATE ${GLIB_LINK_LIBRARIES} ${IMAGES_LINK_LIBRARIES} ${CSV_LIBRARY})

ceras_layer(learn USES data runtime PRIVATE Eigen3::Eigen)
ceras_layer(quant USES learn PRIVATE Eigen3::Eigen)
ceras_layer(verify USES data runtime)
ceras_layer(target USES quant)
file(GLOB TARGET_FILES CONFIGURE_DEPENDS ../examples/targets/*.json)
ceras_embed(ceras_target exampleTargets ${TARGET_FILES})
file(GLOB PROFILE_FILES CONFIGURE_DEPENDS target/profiles/*.json)
ceras_embed(ceras_target cpuProfiles ${PROFILE_FILES})

ceras_layer(schedule USES target)

ceras_layer(report USES schedule verify)
file(GLOB VIEWER_FILES CONFIGURE_DEPENDS report/html/assets/*)
ceras_embed(ceras_report viewerFiles ${VIEWER_FILES})

ceras_layer(codegen USES schedule verify)
target_link_libraries(ceras_codegen PRIVATE ${CMAKE_DL_LIBS})
file(GLOB KERNEL_FILES CONFIGURE_DEPENDS kernels/*.?pp)
file(GLOB PROJECT_FILES CONFIGURE_DEPENDS codegen/files/*)
ceras_embed(ceras_codegen kernelFiles ${KERNEL_FILES})
ceras_embed(ceras_codegen projectFiles ${PROJECT_FILES})
ceras_embed(ceras_codegen licenceFiles ${PROJECT_SOURCE_DIR}/LICENSE)

ceras_layer(passes FOLDER ../passes USES schedule verify PRIVATE Eigen3::Eigen)
target_include_directories(ceras_passes PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/passes>)

ceras_layer(pipeline USES codegen passes report PRIVATE Eigen3::Eigen)
include(../cmake/SourceHash.cmake)
ceras_layer(tool USES pipeline webgpu PRIVATE CLI11::CLI11)
ceras_embed(ceras_tool operatorTemplate
  tool/run/template/operator.json tool/run/template/operator.wgsl)
target_compile_definitions(ceras_tool PUBLIC $<BUILD_INTERFACE:CERAS_VERSION="${PROJECT_VERSION}">)

ceras_layer(explore USES tool PRIVATE CLI11::CLI11 Eigen3::Eigen)
target_include_directories(ceras_explore SYSTEM PRIVATE ${GLIB_INCLUDE_DIRS})
target_link_libraries(ceras_explore PRIVATE ${GLIB_LINK_LIBRARIES} ${CSV_LIBRARY})
