# Defines ceras::ceras. The other targets are its layers, and may change between releases.
include(CMakeFindDependencyMacro)
find_dependency(fmt)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/ceras-targets.cmake")
