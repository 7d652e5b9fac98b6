#include "verify/check_model.hpp"

#include <algorithm>

#include "ops/common.hpp"
#include "support/memory.hpp"

namespace ceras {
namespace {

/// The samples that `array` holds for one input.
Tensors splitArray(const Tensor& array, const Value& input) {
  const TensorType& type = input.type();
  Ints shape = array.shape();
  if (type.shape && array.rank() == type.rank() - 1) shape.insert(shape.begin(), 1);
  if (type.shape && array.rank() == type.rank() + 1) shape.erase(shape.begin());
  if (!shape.empty() && array.rank() == type.rank() && type.dim(0).known())
    shape[0] = type.dim(0).value();
  const int64_t size = product(shape);
  if (contradicts(TensorType::of(type.dtype, shape), type) || array.size() == 0 || size == 0 ||
      array.size() % size != 0) {
    fail("input '{}' is {}, which the array {} does not fit", input.name(), type.str(),
         array.type().str());
  }
  Tensors samples;
  for (int64_t first = 0; first < array.size(); first += size)
    samples.push_back(array.part(first, size).reshaped(shape).as(type.dtype));
  return samples;
}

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

std::vector<Sample> samplesFrom(const Graph& graph, const std::map<std::string, Tensor>& arrays) {
  const auto& inputs = graph.inputs();
  const auto required = std::count_if(inputs.begin(), inputs.end(),
                                      [](const GraphValue* input) { return !input->fallback; });
  std::vector<Sample> samples;
  for (size_t i = 0; i < inputs.size(); ++i) {
    auto array = arrays.find(inputs[i]->name());
    if (array == arrays.end() && inputs[i]->fallback) continue;
    if (required == 1 && arrays.size() == 1) array = arrays.begin();
    if (array == arrays.end()) {
      std::vector<std::string> names;
      names.reserve(arrays.size());
      for (const auto& entry : arrays) names.push_back(entry.first);
      fail("there is no array named after input '{}'; it has: {}", inputs[i]->name(),
           join(names, ", "));
    }
    const Tensors parts = splitArray(array->second, *inputs[i]);
    if (samples.empty()) samples.assign(parts.size(), Sample(inputs.size()));
    if (parts.size() != samples.size())
      fail("its arrays hold {} and {} samples", samples.size(), parts.size());
    for (size_t k = 0; k < parts.size(); ++k) samples[k][i] = parts[k];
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
