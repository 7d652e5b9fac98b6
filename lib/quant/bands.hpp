// No scale moves through a table, so a small channel beside a large one is lost there. This sorts a
// layer's output channels by range, and cuts the layer and its table into bands:
//
//   f(Conv(x))  =>  Concat(k1 * f(Conv1(x)), k2 * f(Conv2(x)), ...)
//
// Each band has its own grid before the table. The factors are 1, for equalization to choose.
#pragma once

#include "quant/harm.hpp"
#include "rewrite/rewriter.hpp"

namespace ceras::quant {

struct BandedLayer {
  std::string name;
  /// Of each band.
  Ints channels;
};

/// How many channels a circuit computes for a band of so many. It gets the layer with the weights,
/// and the last one of its table. Nothing if the layer would then leave its unit.
using BandWidth = std::function<std::optional<int64_t>(const Node&, const Node&, int64_t)>;

/// Exact. If it cuts any layer, the survey and the profiles are out of date. `width` may be null.
std::vector<BandedLayer> cutIntoBands(Rewriter& rewriter, const Survey& survey,
                                      const Arithmetic& arithmetic, Profiles& profiles,
                                      const BandWidth& width, const std::string& pass);

}  // namespace ceras::quant
