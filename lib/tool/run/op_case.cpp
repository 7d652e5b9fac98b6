#include "tool/run/op_case.hpp"

#include <algorithm>
#include <cmath>

#include "eval/evaluator.hpp"
#include "eval/random.hpp"
#include "ops/bind.hpp"
#include "rules/datum.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

/// So low that small cases show whether a shader finds its index in a second row of workgroups.
constexpr uint32_t kFewGroups = 5;

/// A whole number stays whole, since it may be an axis or a count.
Attrs variedParameters(const OpDef& op, Random& random) {
  const auto vary = [&](float& number) {
    const auto step = static_cast<float>(random.bits() % 100);
    number =
        number == std::floor(number) ? number + std::floor(step / 34) : number * (step + 50) / 100;
  };
  Attrs attrs;
  for (const AttrSpec& spec : op.attrs) {
    AttrValue value = spec.value;
    if (auto* number = std::get_if<float>(&value)) vary(*number);
    if (auto* list = std::get_if<std::vector<float>>(&value))
      std::for_each(list->begin(), list->end(), vary);
    if (spec.presence == AttrSpec::Default) attrs.set(spec.name, std::move(value));
  }
  return attrs;
}

Model modelOf(const Model& host, const OpDef& op, const std::vector<Ints>& shapes, Attrs attrs) {
  Model model = host.clone();
  Values inputs;
  for (const Ints& shape : shapes) {
    GraphValue* input = model.graph.addInput(op.operands[inputs.size()].name);
    input->setType(TensorType::of(DType::Float32, shape));
    inputs.push_back(input);
  }
  GraphNode& node = model.graph.addNode("test", op.name, op.domain, 1);
  defineNode(model.graph, node, op, std::move(attrs), inputs, model.opset());
  model.graph.isRoot = true;
  inferNode(model.graph, node);
  model.graph.setOutputs({node.output()});
  return model;
}

/// Now and then an element is exactly 0, 1 or -1, times the scale.
Tensor valuesFor(const Ints& shape, double scale, Random& random) {
  std::vector<float> values = random.tensor(DType::Float32, shape, scale).values<float>();
  for (float& value : values) {
    if (random.bits() % 16 == 0)
      value = static_cast<float>(scale * (static_cast<double>(random.bits() % 3) - 1));
  }
  return Tensor::of(shape, values);
}

std::vector<double> onCpu(const Graph& graph, const Tensors& inputs, bool wide) {
  Bindings bindings;
  for (size_t i = 0; i < inputs.size(); ++i) bindings[graph.inputs()[i]] = inputs[i];
  const Evaluation evaluation = evaluate(graph.outputs(), std::move(bindings), {.wide = wide});
  if (!evaluation.gaps.empty()) fail("{}", evaluation.gaps[0].message);
  return evaluation.results[0].values<double>();
}

/// What the reference gives in float64, and how far from that a sound float32 shader may be.
struct Expectation {
  Expectation(const Graph& graph, const Tensors& inputs, Random& random)
      : values(onCpu(graph, inputs, true)), noise(values.size()) {
    // Rounding matters as much as the reference's own does, or as a nudge of the inputs.
    observe(onCpu(graph, inputs, false));
    for (int round = 0; round < 4; ++round) {
      Tensors nudged;
      for (const Tensor& x : inputs) {
        std::vector<double> elements = x.values<double>();
        for (double& element : elements) element *= 1 + 3e-7 * random.normal();
        nudged.push_back(Tensor::of(x.shape(), elements));
      }
      observe(onCpu(graph, nudged, true));
    }
    for (const double value : values)
      peak = std::isfinite(value) ? std::max(peak, std::abs(value)) : peak;
  }

  void observe(const std::vector<double>& other) {
    for (size_t i = 0; i < values.size(); ++i) {
      const double gap = std::abs(other[i] - values[i]);
      noise[i] = std::isfinite(gap) ? std::max(noise[i], gap) : INFINITY;
    }
  }

  /// WGSL promises nothing of infinities and NaN, so where the reference has one, anything passes.
  bool allows(size_t i, double got) const {
    return std::isinf(noise[i]) || std::abs(got - values[i]) <= 1e-4 * std::abs(values[i]) +
                                                                    2e-6 * (1 + peak) +
                                                                    16 * noise[i];
  }

  std::vector<double> values;
  std::vector<double> noise;
  double peak = 0;
};

std::string describeInputs(const Graph& graph, const Tensors& inputs) {
  constexpr int64_t kMostShown = 12;
  std::string text;
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::vector<std::string> shown;
    for (const float value :
         inputs[i].part(0, std::min(inputs[i].size(), kMostShown)).values<float>())
      shown.push_back(fmt::format("{:.6g}", value));
    if (inputs[i].size() > kMostShown) shown.emplace_back("...");
    text += fmt::format("  {}: {} = {}\n", graph.inputs()[i]->name(), inputs[i].type().str(),
                        join(shown, ", "));
  }
  for (const Attribute& attribute : graph.nodes().front().attrs()) {
    if (std::holds_alternative<float>(attribute.value) ||
        std::holds_alternative<std::vector<float>>(attribute.value))
      text += fmt::format("  {} = {}\n", attribute.name,
                          rules::Datum::ofAttribute(attribute.value).str());
  }
  return text;
}

Ints positionOf(int64_t index, const Ints& shape) {
  Ints position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
    position[axis] = index % shape[axis];
  return position;
}

}  // namespace

OpVerdict tryCase(webgpu::Gpu& gpu, const Model& host, const OpDef& op, const OpCase& trial) {
  Random random(trial.seed);
  Tensors inputs;
  for (const Ints& shape : trial.shapes) inputs.push_back(valuesFor(shape, trial.scale, random));
  Model model;
  std::optional<Expectation> expected;
  try {
    model = modelOf(host, op, trial.shapes,
                    trial.seed % 2 == 1 ? variedParameters(op, random) : Attrs());
    expected.emplace(model.graph, inputs, random);
  } catch (const Error& error) {
    return {error.what()};
  }
  const auto isInfinite = [](double noise) { return std::isinf(noise); };
  if (std::all_of(expected->noise.begin(), expected->noise.end(), isInfinite))
    return {"its result has no finite element"};
  const auto session =
      gpu.open(makePlan(model.clone(), typesOf(inputs), webgpu::planOptions()), kFewGroups);
  session->run(inputs, {});  // In a model, too, the output's buffer has been used before.
  const Tensor result = session->run(inputs, {})[0];
  const std::vector<double> got = result.values<double>();
  OpVerdict verdict{.dispatches = session->layers().empty() ? 0 : session->layers()[0].dispatches};
  std::vector<size_t> wrong;
  for (size_t i = 0; i < got.size(); ++i) {
    if (!expected->allows(i, got[i])) wrong.push_back(i);
  }
  if (wrong.empty()) return verdict;
  verdict.difference =
      describeInputs(model.graph, inputs) +
      fmt::format("  output{} is {:.6g} on WebGPU, and should be {:.6g}; wrong in {} of {}",
                  listText(positionOf(static_cast<int64_t>(wrong[0]), result.shape())),
                  got[wrong[0]], expected->values[wrong[0]], wrong.size(),
                  counted(got.size(), "element"));
  return verdict;
}

}  // namespace ceras
