// Runs whole models on test inputs and compares their outputs.
#pragma once

#include "ceras/op.hpp"
#include "data/dataset.hpp"
#include "verify/check_rewrite.hpp"
#include "verify/test_integers.hpp"

namespace ceras {

/// One tensor for each input of the graph. A null one leaves the input at its fallback.
using Sample = std::vector<Tensor>;

/// Two seeded samples. A dynamic batch gets size `batch`, and other dynamic axes `size`.
std::vector<Sample> seededSamples(const Graph& graph, int64_t batch, int64_t size,
                                  Reach integers = Reach::Usual);

/// The first few batches, and at least two.
std::vector<Sample> samplesFrom(const data::Dataset& set);

/// The outputs of a graph for some samples.
struct ModelRun {
  /// By output, then by sample; empty for an output that could not be computed.
  std::vector<std::vector<Tensor>> outputs;
  std::vector<Gap> gaps;

  /// Whether a gap is there for these samples, and not for want of a kernel.
  bool refusedInputs() const;
};

ModelRun runModel(const Graph& graph, const std::vector<Sample>& samples,
                  const EvalOptions& options);

/// The coarsest floating-point type in the graph.
DType precisionOf(const Graph& graph);

/// The first layer of `after` whose result differs from the value of that name in `before`.
const GraphNode* firstDifferingLayer(const Graph& before, const Graph& after,
                                     const std::vector<Sample>& samples);

}  // namespace ceras
