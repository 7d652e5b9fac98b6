#include "ceras/tool.hpp"

int main(int argc, char** argv) { return ceras::optMain(argc, argv, ceras::Registry()); }
