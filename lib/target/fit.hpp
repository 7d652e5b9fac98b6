// Finds out, by trying them on a copy, which library rules move work onto a circuit.
#pragma once

#include "ceras/pass.hpp"
#include "target/placement.hpp"

namespace ceras::target {

/// --fit: applies the library's rules wherever they leave fewer MACs on the CPU, or as many and
/// move a layer off it. Its context must have a target.
Pass fitPass();

/// The placement that people see. For each layer on the CPU it names the first library rule that
/// would move it.
Placement placeWithHints(const Model& model, const Target& target);

}  // namespace ceras::target
