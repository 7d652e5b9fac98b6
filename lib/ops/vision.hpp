// The layers at a model's ends, such as those that --camera and --boxes add. docs/format.md lists
// their attributes.
#pragma once

#include "ceras/pass.hpp"
#include "kernels/vision.hpp"

namespace ceras::ops {

inline constexpr std::string_view kVisionDomain = "ceras.vision";
/// The first in which standard operators can spell them.
inline constexpr int64_t kVisionOpset = 11;
inline constexpr int64_t kMostBoxes = 30'000;

inline bool isVisionLayer(const Node& layer) {
  return layer.op() && layer.domain() == kVisionDomain;
}

/// As files and flags spell them, in the order of the kernels' enumerators.
const std::vector<std::string>& frameFormatNames();
const std::vector<std::string>& interpolationNames();

/// What a Boxes layer does, but for the layout of its maps. Throws Error for what is not valid.
kernels::Boxes boxesWorkOf(const OpCall& call);
/// The layer in standard operators.
Patch expandBoxes(const Node& layer);

}  // namespace ceras::ops
