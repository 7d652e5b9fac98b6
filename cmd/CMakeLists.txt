foreach(program ceras-explore ceras-opt ceras-run ceras-studio)
  add_executable(${program} ${program}/main.cpp)
  target_link_libraries(${program} PRIVATE ceras_tool)
  install(TARGETS ${program})
endforeach()

target_link_libraries(ceras-explore PRIVATE ceras_explore)

if(NOT CERAS_SANITIZE AND NOT CERAS_FUZZ)  # The sanitizers have their own allocator.
  target_link_libraries(ceras-opt PRIVATE mimalloc)
  target_compile_definitions(ceras-opt PRIVATE CERAS_MIMALLOC)
endif()

target_sources(ceras-studio PRIVATE
  ceras-studio/exports.cpp ceras-studio/request.cpp ceras-studio/runs.cpp ceras-studio/server.cpp
  ceras-studio/sorting.cpp ceras-studio/store.cpp ceras-studio/workbench.cpp)
target_link_libraries(ceras-studio PRIVATE ceras_explore CLI11::CLI11 PkgConfig::HTTPLIB)
file(GLOB STUDIO_FILES CONFIGURE_DEPENDS ceras-studio/assets/*)
ceras_embed(ceras-studio studioFiles ${STUDIO_FILES})
