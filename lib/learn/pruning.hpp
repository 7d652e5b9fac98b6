// What --prune did.
#pragma once

#include <string>
#include <vector>

namespace ceras::learn {

struct Pruning {
  /// One that has weights, with its output channels.
  struct Layer {
    std::string name;
    std::string type;
    int64_t before = 0;
    int64_t after = 0;
    /// Why some of them could not go; empty if all could.
    std::string reason;
  };

  double share = 1;
  /// The next two are estimated milliseconds, and not MACs.
  bool isOfTime = false;
  double before = 0;
  double after = 0;
  std::vector<Layer> layers;
};

}  // namespace ceras::learn
