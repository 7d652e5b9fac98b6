// Finds activations that a model spells out in arithmetic.
#pragma once

#include "common/match.hpp"
#include "ops/activation.hpp"

namespace ceras::passes {

/// The operators in which a spelled-out activation can end.
std::vector<std::string> spelledRoots();

/// Replaces the nodes that end in `root` by one activation, if `wanted` accepts its kind.
Rewrite recognizeActivation(const Node& root, bool (*wanted)(ops::Activation::Kind));

}  // namespace ceras::passes
