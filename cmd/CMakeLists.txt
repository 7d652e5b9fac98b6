add_executable(ceras-opt ceras-opt/main.cpp)
target_link_libraries(ceras-opt PRIVATE ceras_tool)
install(TARGETS ceras-opt)
