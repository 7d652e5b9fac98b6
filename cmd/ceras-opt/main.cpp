#include "tool/command_line.hpp"

#if defined(CERAS_MIMALLOC)
#include <mimalloc.h>
#endif

int main(int argc, char** argv) {
  return ceras::optMain(argc, argv, ceras::Registry(), []([[maybe_unused]] const ceras::Job& job) {
#if defined(CERAS_MIMALLOC)
    // A graph is many small objects. Once they outgrow the caches, glibc's malloc spends its time
    // on misses in its free lists, and the passes theirs on misses in the page tables. Large pages
    // are never given back, though, which work on data cannot afford.
    if (job.calibration.empty()) mi_option_enable(mi_option_large_os_pages);
#endif
  });
}
