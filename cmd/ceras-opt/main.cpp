#include <algorithm>
#include <string_view>

#include "ceras/tool.hpp"

#if defined(CERAS_MIMALLOC)
#include <mimalloc.h>
#endif

int main(int argc, char** argv) {
#if defined(CERAS_MIMALLOC)
  // A graph is many small objects. Once they outgrow the caches, glibc's malloc spends its time on
  // misses in its free lists, and the passes theirs on misses in the page tables.
  // Large pages are never given back, though, which work on data cannot afford.
  const auto learns = [](std::string_view word) { return word.starts_with("--calibration"); };
  if (std::none_of(argv, argv + argc, learns)) mi_option_enable(mi_option_large_os_pages);
#endif
  return ceras::optMain(argc, argv, ceras::Registry());
}
