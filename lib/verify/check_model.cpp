#include "verify/check_model.hpp"

#include <algorithm>

#include "ops/common.hpp"
#include "support/memory.hpp"

namespace ceras {
namespace {

Tensor reversed(const Tensor& x) {
  if (!x) return x;
  return ops::strided(x, x.size() - 1, x.size(), -1).reshaped(x.shape());
}

/// A few hundred elements of every value, by name and then by sample.
std::map<std::string, Tensors> fingerprints(const Graph& graph,
                                            const std::vector<Sample>& samples) {
  constexpr int64_t kElements = 509;
  std::map<std::string, Tensors> prints;
  runModel(graph, samples, {.observe = [&](const Value& value, const Tensor& x) {
             if (!isNumeric(x.dtype())) return;
             const int64_t count = std::min(kElements, x.size());
             const int64_t step = count > 0 ? x.size() / count : 0;
             prints[value.name()].push_back(ops::strided(x, 0, count, step));
           }});
  return prints;
}

}  // namespace

std::vector<Sample> seededSamples(const Graph& graph, int64_t batch, int64_t size, Reach integers) {
  Random random(0);
  std::vector<Sample> samples(2);
  for (const GraphValue* input : graph.inputs()) {
    const TensorType type = typeAsRead(*input);
    if (!input->fallback && (!type.shape || !isNumeric(type.dtype)))
      fail<Unsupported>("input '{}' is not a numeric tensor of known rank", input->name());
    Ints shape;
    for (const Dim& dim : type.shape.value_or(Shape()))
      shape.push_back(dim.known() ? dim.value() : shape.empty() ? batch : size);
    const auto purpose = [&] { return fmt::format("input '{}'", input->name()); };
    const auto draw = [&] {
      return isFloat(type.dtype) ? random.tensor(type.dtype, shape)
                                 : testIntegers(*input, type.dtype, shape, integers, random);
    };
    for (Sample& sample : samples)
      sample.push_back(input->fallback ? Tensor() : allocating(purpose, draw));
  }
  return samples;
}

std::vector<Sample> samplesFrom(const data::Dataset& set) {
  constexpr size_t kMostBatches = 128;
  constexpr size_t kMostBytes = size_t{4} << 20U;
  std::vector<Sample> samples;
  size_t bytes = 0;
  while (samples.size() < std::min(set.batches(), kMostBatches) &&
         (samples.size() < 2 || bytes < kMostBytes)) {
    samples.push_back(set.batch(samples.size()));
    for (const Tensor& x : samples.back()) bytes += x.bytes().size();
  }
  // Variation takes two inputs. The mirror image has the same statistics.
  if (samples.size() == 1) {
    samples.push_back(samples[0]);
    for (Tensor& x : samples[1]) x = reversed(x);
  }
  return samples;
}

bool ModelRun::refusedInputs() const {
  return std::any_of(gaps.begin(), gaps.end(), [](const Gap& gap) { return !gap.unsupported; });
}

ModelRun runModel(const Graph& graph, const std::vector<Sample>& samples,
                  const EvalOptions& options) {
  ModelRun run{std::vector<Tensors>(graph.outputs().size())};
  std::set<std::string> listed;
  for (const Sample& sample : samples) {
    Bindings bindings;
    for (size_t i = 0; i < sample.size(); ++i) {
      if (!sample[i]) continue;
      bindings[graph.inputs()[i]] = sample[i];
      if (options.observe) options.observe(*graph.inputs()[i], sample[i]);
    }
    const Evaluation evaluation = evaluate(graph.outputs(), std::move(bindings), options);
    for (const Gap& gap : evaluation.gaps) {
      if (listed.insert(gap.message).second) run.gaps.push_back(gap);
    }
    for (size_t i = 0; i < run.outputs.size(); ++i) {
      if (evaluation.results[i]) run.outputs[i].push_back(evaluation.results[i]);
    }
  }
  for (Tensors& output : run.outputs) {
    if (output.size() != samples.size()) output.clear();
  }
  return run;
}

DType precisionOf(const Graph& graph) {
  DType precision = DType::Float64;
  forEachGraph(graph, [&](const Graph& nested) {
    for (const GraphNode& node : nested.nodes()) {
      if (node.body) precision = coarser(precision, precisionOf(*node.body));
      for (const Value* result : node.outputs())
        precision = coarser(precision, result->type().dtype);
    }
  });
  return precision;
}

const GraphNode* firstDifferingLayer(const Graph& before, const Graph& after,
                                     const std::vector<Sample>& samples) {
  auto want = fingerprints(before, samples);
  auto got = fingerprints(after, samples);
  const Tolerance tolerance = Tolerance::forModel(precisionOf(before));
  for (const GraphNode& node : after.nodes()) {
    for (const Value* result : node.outputs()) {
      const Tensors& a = got[result->name()];
      const Tensors& b = want[result->name()];
      if (!a.empty() && a.size() == b.size() && !compareResults(a, b, tolerance).withinTolerance)
        return &node;
    }
  }
  return nullptr;
}

}  // namespace ceras
