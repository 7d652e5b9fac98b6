#include "explore/explore_main.hpp"

int main(int argc, char** argv) {
  return ceras::explore::exploreMain(argc, argv, ceras::Registry());
}
