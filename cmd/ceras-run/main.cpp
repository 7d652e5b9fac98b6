#include "ceras/tool.hpp"

int main(int argc, char** argv) { return ceras::runMain(argc, argv, ceras::Registry()); }
