# Sets HDF5_INCLUDE_DIRS and CERAS_HDF5_LIBRARIES.
#
# The shared library brings in some thirty others for its network drivers, and loading them takes
# longer than optimizing a small model. So the static one is used where it links without them.
include(CheckCXXSourceCompiles)
include(CMakePushCheckState)

pkg_check_modules(HDF5 REQUIRED hdf5)
find_library(HDF5_HL_LIBRARY hdf5_hl HINTS ${HDF5_LIBRARY_DIRS} REQUIRED)
cmake_path(GET HDF5_HL_LIBRARY PARENT_PATH folder)
set(static_libraries ${folder}/libhdf5_hl.a ${folder}/libhdf5.a sz z ${CMAKE_DL_LIBS})

cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_INCLUDES ${HDF5_INCLUDE_DIRS})
set(CMAKE_REQUIRED_LIBRARIES ${static_libraries})
check_cxx_source_compiles([[
  #include <hdf5_hl.h>
  int main() { return H5LTopen_file_image(nullptr, 0, 0) < 0; }
]] CERAS_STATIC_HDF5)
cmake_pop_check_state()

if(CERAS_STATIC_HDF5)
  set(CERAS_HDF5_LIBRARIES ${static_libraries})
else()
  set(CERAS_HDF5_LIBRARIES ${HDF5_HL_LIBRARY} ${HDF5_LINK_LIBRARIES})
endif()
