# Finds wgpu-native where scripts/install-deps puts it, or on CMAKE_PREFIX_PATH. The programs load it
# when they first need it, so nothing links against it.

if(CERAS_WEBGPU)
  set(prefix ${PROJECT_SOURCE_DIR}/build/wgpu)
  find_path(WGPU_INCLUDE_DIR wgpu.h HINTS ${prefix}/include PATH_SUFFIXES webgpu)
  find_library(WGPU_LIBRARY wgpu_native HINTS ${prefix}/lib)
  if(NOT WGPU_INCLUDE_DIR OR NOT WGPU_LIBRARY)
    message(FATAL_ERROR "CERAS_WEBGPU needs wgpu-native 27; scripts/webgpu installs it")
  endif()
  install(FILES ${WGPU_LIBRARY} DESTINATION ${CMAKE_INSTALL_LIBDIR}/ceras)
  set(CMAKE_INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}/ceras")
endif()
