// The plan that emitted code would have, made without weights and without calibration. Its steps
// cannot run, but they say what the CPU does, what moves, and who waits for whom.
#pragma once

#include "plan/plan.hpp"
#include "schedule/claims.hpp"

namespace ceras::schedule {

/// A layer on the CPU, or a chain with all its jobs.
struct Task {
  /// A chain's first.
  const Node* layer;
  const Claim* claim = nullptr;
};

/// For the job that computes one of the claim's tiles.
plan::Circuit::Call callFor(const Claim& claim, size_t tile, const Target& target);

struct Sketch {
  plan::Plan plan;
  /// The task of each step. An output is handed over at the cost of the task that computed it.
  std::vector<size_t> owners;
};

/// Layers of dynamic sizes have no steps, apart from their jobs.
Sketch sketchOf(const Graph& graph, const std::vector<Task>& tasks, const Target& target,
                const quant::SizeModel& sizes);

}  // namespace ceras::schedule
