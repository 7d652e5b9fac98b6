#include "formats/keras/translate.hpp"

#include <algorithm>

#include "ops/common.hpp"

namespace ceras::keras {
namespace {

const Translations& translations() {
  static const Translations table = [] {
    Translations all;
    for (const auto add : {addActivations, addArithmetic, addIndexing, addNormalizations,
                           addRescaling, addReshapes, addTrainingLayers, addWindows})
      add(all);
    return all;
  }();
  return table;
}

/// Such a body gives the same in any layout. One that reads a shape fails here, since it has none.
bool isElementwise(const CustomOperator& custom, const Attrs& given) {
  Attrs attrs = given;
  for (const AttrSpec& spec : custom.op.attrs) attrs.imply(spec.name, spec.value);
  const OpCall call{attrs,
                    std::vector<Operand>(custom.op.operands.size(), {true, {DType::Float32}})};
  try {
    const Graph body = custom.instantiate(call, kLastOpset);
    return std::all_of(body.nodes().begin(), body.nodes().end(),
                       [](const Node& node) { return node.op()->has(OpDef::Elementwise); }) &&
           std::all_of(body.weights().begin(), body.weights().end(),
                       [](const Value& weight) { return weight.constant().size() == 1; });
  } catch (const Error&) {
    return false;
  }
}

/// A Lambda keeps its settings under `arguments`.
Attrs parametersOf(const OpDef& op, const Config& config) {
  Attrs attrs;
  const Config settings = config.find("arguments") ? Config(config.at("arguments")) : config;
  for (const AttrSpec& spec : op.attrs) {
    if (!settings.find(spec.name)) continue;
    if (std::holds_alternative<std::string>(spec.value)) {
      attrs.set(spec.name, settings.text(spec.name, ""));
    } else if (std::holds_alternative<float>(spec.value)) {
      attrs.set(spec.name, static_cast<float>(settings.real(spec.name, 0)));
    } else {
      attrs.set(spec.name, arrayOf(settings.at(spec.name)).values<float>());
    }
  }
  return attrs;
}

void expectTensors(const std::vector<Argument>& arguments) {
  if (arguments.empty()) fail("it has no input");
  for (const Argument& argument : arguments) {
    if (argument.constant) fail("it is called with a constant, which is not supported");
  }
}

Term translateLayer(Call& call) {
  const Layer& layer = call.layer;
  const bool wrapsFunction = layer.wrapsFunction();
  const std::string key = wrapsFunction ? layer.config.text("function", "") : layer.className;
  const auto known = translations().find(key);
  if (known != translations().end() && !layer.isForeign) return known->second(call);
  for (const std::string& name : {layer.name, layer.className}) {
    if (const auto result = callCustom(call, name)) return *result;
  }
  if (!layer.foreignSign.empty())
    fail(
        "it is a class of your own, since Keras's {} {}; say what it does with --ops, as an "
        "operator named '{}'",
        layer.className, layer.foreignSign, layer.name);
  if (layer.className == "Lambda")
    fail(
        "it holds Python code, which is never run; say what it does with --ops, as an operator "
        "named '{}'",
        layer.name);
  fail("{} is not supported; say what it does with --ops, as an operator named '{}'",
       wrapsFunction ? "tf." + key : "this class", wrapsFunction ? layer.name : layer.className);
}

}  // namespace

bool isKnown(const Layer& layer) {
  return !layer.isForeign && translations().contains(layer.className);
}

Terms Call::inputs() const {
  expectTensors(arguments);
  Terms terms;
  for (const Argument& argument : arguments) terms.push_back(argument.term);
  return terms;
}

const Term& Call::input() const {
  expectTensors(arguments);
  if (arguments.size() != 1) fail("it takes one input, not {}", arguments.size());
  return arguments[0].term;
}

Tensor Call::weight() {
  if (weightsTaken == layer.weights.size())
    fail("the file has {} for it, which is too few", counted(weightsTaken, "weight"));
  const Tensor& tensor = layer.weights[weightsTaken++];
  if (!tensor)
    fail("its weights are not floating-point numbers; quantized models are not supported");
  return tensor.as(DType::Float32);
}

Tensor Call::weight(const Ints& shape) {
  Tensor tensor = weight();
  if (tensor.shape() != shape)
    fail("its weight {} has the shape {}, where {} is needed", weightsTaken,
         listText(tensor.shape()), listText(shape));
  return tensor;
}

int64_t Call::size(int64_t axis) const {
  if (!input().dim(axis).known()) fail("axis {} of its input must have a fixed size", axis);
  return input().dim(axis).value();
}

Term Call::image(int64_t axes) const {
  return build.inLayout(input(),
                        isChannelsLast() ? channelsFirst(axes + 2) : plan::rowMajor(axes + 2));
}

Term Call::cast(const Term& x, DType dtype) const {
  if (!isNumeric(dtype)) fail("it casts to {}, which is not a number", nameOf(dtype));
  const Node* last = x.value->producer();
  const bool fits = castIsLossless(DType::Float32, dtype) ||
                    (last && ops::has(last, OpDef::Converts) &&
                     castIsLossless(last->input(0)->type().dtype, dtype));
  if (fits || (isFloat(dtype) && traits.computesIn16Bits)) return x;
  const auto to = [](DType type) { return Attrs{{"to", static_cast<int64_t>(type)}}; };
  return build.map("Cast", build.map("Cast", x, {}, to(dtype)), {}, to(DType::Float32));
}

std::optional<Term> callCustom(Call& call, const std::string& name) {
  const CustomOperator* custom = findCustom(call.build.model().operators, name);
  if (!custom) return std::nullopt;
  Terms inputs = call.inputs();
  const size_t weights = call.layer.weights.size() - call.weightsTaken;
  if (inputs.size() + weights != custom->op.operands.size())
    fail("it has {} and {}, but the operator '{}' has {}", counted(inputs.size(), "input"),
         counted(weights, "weight"), name, counted(custom->op.operands.size(), "input"));
  const Attrs attrs = parametersOf(custom->op, call.config);
  const bool anyLayout = weights == 0 && isElementwise(*custom, attrs);
  if (anyLayout) call.build.align(inputs, 0);
  Values operands;
  for (const Term& x : inputs) operands.push_back((anyLayout ? x : call.build.plain(x)).value);
  while (operands.size() < custom->op.operands.size())
    operands.push_back(
        call.build.constant(call.weight(), custom->op.operands[operands.size()].name));
  const Value* y = call.build.add(custom->op, operands, attrs);
  if (!y->type().shape) fail("the rank of its result is not known");
  return anyLayout ? inputs[0].with(y) : Term{y, plan::rowMajor(y->type().rank())};
}

Term translate(Call& call) {
  Term result = translateLayer(call);
  // Counters and the states of random generators are integers, and inference reads none.
  const auto rest = std::span(call.layer.weights).subspan(call.weightsTaken);
  if (std::any_of(rest.begin(), rest.end(), [](const Tensor& weight) { return bool(weight); }))
    fail("the file has {} for it, which is too many", counted(call.layer.weights.size(), "weight"));
  return result;
}

}  // namespace ceras::keras
