# A hash of the sources that decide a job's result, so that a stored result is not taken for that of
# another build. It runs as a script too: cmake -DOUTPUT=FILE -P SourceHash.cmake

if(CMAKE_SCRIPT_MODE_FILE)
  set(watch "")
else()
  set(watch CONFIGURE_DEPENDS)
endif()
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)
file(GLOB_RECURSE hashed ${watch}
  ${root}/include/*.hpp ${root}/lib/* ${root}/passes/* ${root}/rules/* ${root}/examples/targets/*)

if(NOT CMAKE_SCRIPT_MODE_FILE)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/source_hash.cpp)
  add_custom_command(OUTPUT ${output} DEPENDS ${hashed} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -P ${CMAKE_CURRENT_LIST_FILE})
  target_sources(ceras_pipeline PRIVATE ${output})
  set_source_files_properties(${output} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  return()
endif()

set(all "")
foreach(file IN LISTS hashed)
  file(SHA1 ${file} hash)
  string(SHA1 all "${all}${hash}")
endforeach()
file(WRITE ${OUTPUT} "namespace ceras {\nconst char* sourceHash() { return \"${all}\"; }\n}\n")
