# The install component "wheel": the programs in the Python package, with all the libraries that
# they need beyond the C and C++ runtimes, and the licences of all code that is not ours.

set(programs ceras-explore ceras-opt ceras-run ceras-studio)
set_target_properties(${programs} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
foreach(program IN LISTS programs)
  # Unlike a RUNPATH, an RPATH also serves the libraries' own libraries.
  target_link_options(${program} PRIVATE LINKER:--disable-new-dtags)
endforeach()
install(TARGETS ${programs} RUNTIME DESTINATION ceras_opt/bin COMPONENT wheel)

install(SCRIPT cmake/Notices.cmake COMPONENT wheel)
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES
    EXECUTABLES $<TARGET_FILE:ceras-explore>
                $<TARGET_FILE:ceras-opt> $<TARGET_FILE:ceras-run> $<TARGET_FILE:ceras-studio>
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so"
    RESOLVED_DEPENDENCIES_VAR libraries)
  set(package ${CMAKE_INSTALL_PREFIX}/ceras_opt)
  file(MAKE_DIRECTORY ${package}/lib)
  set(foreign ${CERAS_BUILT_IN})
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(COPY_FILE ${library} ${package}/lib/${name})  # A wheel cannot hold a link.
    list(APPEND foreign ${name})
  endforeach()
  ceras_copy_notices(${package}/licences ${foreign})
]] COMPONENT wheel)
