# Compiles the rule library into the program, so that its names work wherever that is copied.

# In the order in which --fit tries them: exact ones first, then the closest approximation.
set(CERAS_RULES
  stem-space-to-depth stem7-space-to-depth pool5-as-pool3 focus-as-conv gemm-as-conv conv1x1-as-3x3
  mean-as-conv concat-conv-as-sum conv-add-activation swish-to-hard-swish swish-to-leaky-relu swish-to-relu)

set(LIBRARY_ENTRIES "")
foreach(name IN LISTS CERAS_RULES)
  set(path ${PROJECT_SOURCE_DIR}/rules/${name}.json)
  file(READ ${path} json)
  string(APPEND LIBRARY_ENTRIES "\n      LibraryEntry{\"${name}\", R\"json(${json})json\"},")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endforeach()
configure_file(lib/rules/library.cpp.in ${PROJECT_BINARY_DIR}/rule_library.cpp @ONLY)
install(DIRECTORY rules DESTINATION ${CMAKE_INSTALL_DATADIR}/ceras)
