#include "quant/prequantized.hpp"

#include <algorithm>
#include <cmath>

#include "eval/evaluator.hpp"
#include "ops/common.hpp"
#include "ops/graph_builder.hpp"
#include "ops/quantized.hpp"
#include "rewrite/commit.hpp"

namespace ceras::quant {
namespace {

/// What a layer is among the quantizers, in whichever domain.
enum class Kind { Other, Quantize, Dequantize, Dynamic, Quant, Bipolar, Trunc };

Kind kindOf(const Node& node) {
  static const std::map<std::string, Kind> kinds{{"QuantizeLinear", Kind::Quantize},
                                                 {"DequantizeLinear", Kind::Dequantize},
                                                 {"DynamicQuantizeLinear", Kind::Dynamic},
                                                 {"Quant", Kind::Quant},
                                                 {"IntQuant", Kind::Quant},
                                                 {"BipolarQuant", Kind::Bipolar},
                                                 {"Trunc", Kind::Trunc}};
  const auto found = kinds.find(node.type());
  return node.op() && node.domain() != kCustomDomain && found != kinds.end() ? found->second
                                                                             : Kind::Other;
}

bool isQonnx(const Node& node) { return kindOf(node) >= Kind::Quant; }

std::optional<ops::QOperator> formOf(const Node& node) {
  return node.op() && node.domain() != kCustomDomain
             ? ops::QOperator::of(node.type(), node.inputs().size())
             : std::nullopt;
}

/// Also through the layers that are never folded.
Tensor fixedValue(const Value* value) {
  return value ? evaluate({&value, 1}, {}).results[0] : Tensor();
}

/// Spells a QOperator as its standard operator between DequantizeLinear and QuantizeLinear.
void spellOut(Model& model, GraphNode& node, const ops::QOperator& form) {
  GraphBuilder build(model, model.graph, &node);
  const auto dequantized = [&](size_t i, const Value* scale, const Value* zero, int64_t axis) {
    return build.add("com.microsoft::DequantizeLinear", node.input(i)->name() + ".float",
                     {node.input(i), scale, zero}, {{"axis", axis}});
  };
  const OpDef& op = *model.ops->find(form.standard, model.opset());
  Attrs attrs;
  for (const Attribute& attribute : node.attrs()) {
    const auto spec = findAttribute(op, attribute.name);
    if (spec && (spec->since <= model.opset())) attrs.set(attribute.name, attribute.value);
  }
  const bool byRows = op.name == "Conv" || (attrs.has("transB") && attrs.integer("transB") != 0);
  Values operands;
  for (const size_t i : form.inputs)
    operands.push_back(dequantized(i, node.input(i + 1), node.input(i + 2), byRows ? 0 : -1));
  if (form.bias > 0 && node.input(form.bias)) {
    const Value* scale =
        build.add("Mul", node.name() + ".bias_scale", {node.input(1), node.input(4)});
    operands.push_back(dequantized(form.bias, scale, nullptr, -1));
    if (attrs.has("alpha")) attrs.set("beta", attrs.real("alpha"));
  }
  GraphValue* y = build.add(form.standard, node.name(), operands, attrs);
  if (node.input(form.scale)) {
    const Value* zero = node.input(form.scale + 1);
    y = build.add(
        "QuantizeLinear", node.name() + ".quantized",
        {y, node.input(form.scale),
         zero ? zero : build.constant(Tensor::scalar(node.output()->type().dtype, 0), {})});
  }
  y->rename(node.output()->name());
  model.graph.replaceUses(node.output(), y);
}

/// The integers behind the float result of a quantizer of constants.
Tensor integersBehind(const Node& quantizer, const Tensor& reals) {
  const size_t index = kindOf(quantizer) == Kind::Trunc && quantizer.input(5) ? 4 : 1;
  Tensor scale = fixedValue(quantizer.input(index));
  if (!isQonnx(quantizer)) {
    Ints along(reals.rank(), 1);
    if (scale.size() > 1)
      along[ops::normalizeAxis(quantizer.attrs().integer("axis"), reals.rank())] = scale.size();
    scale = scale.reshaped(along);
  }
  const std::vector<float> steps = ops::broadcastTo(scale, reals.shape()).values<float>();
  std::vector<float> integers = reals.values<float>();
  for (size_t i = 0; i < steps.size(); ++i)
    integers[i] = steps[i] == 0 ? 0 : std::nearbyint(integers[i] / steps[i]);
  return Tensor::of(reals.shape(), integers).as(reals.dtype());
}

/// Integers from `low` to `high` that stand for scale * (q - zero).
struct Quantizer {
  double scale;
  double zero;
  double low;
  double high;
  /// Whether rounding to the nearest of them is all that it does.
  bool rounds = true;
};

std::optional<double> numberIn(const Value* value) {
  const Tensor tensor = fixedValue(value);
  if (!value) return 0;
  return tensor.size() == 1 && isNumeric(tensor.dtype()) ? std::optional(tensor.values<double>()[0])
                                                         : std::nullopt;
}

std::optional<Quantizer> quantizerOf(const Node& node) {
  const auto scale = numberIn(node.input(1));
  const auto zero = numberIn(node.input(2));
  if (!scale || !zero || !(*scale > 0) || *zero != std::floor(*zero)) return std::nullopt;
  if (kindOf(node) == Kind::Bipolar) return Quantizer{*scale, 0, -1, 1, false};
  if (!isQonnx(node)) {
    const DType dtype =
        (kindOf(node) == Kind::Quantize ? node.output() : node.input(0))->type().dtype;
    if (!isInteger(dtype) || bitsOf(dtype) > 16) return std::nullopt;
    return Quantizer{*scale, *zero, rangeOf(dtype).first, rangeOf(dtype).second};
  }
  const bool truncates = kindOf(node) == Kind::Trunc;
  const auto bits = numberIn(node.input(truncates ? node.inputs().size() - 1 : 3));
  const auto result = truncates && node.input(5) ? numberIn(node.input(4)) : scale;
  if (!bits || !result || *bits > 16 || (truncates && *zero != 0)) return std::nullopt;
  const auto [low, high] = ops::qonnxRange(*bits, node.attrs());
  // The first Trunc does not say whether it has a sign.
  if (truncates) return Quantizer{*result, 0, low, node.input(5) ? high : 2 * high + 1, false};
  if (low < 0 && *bits == 1) return Quantizer{*scale, *zero, -1, 1, false};
  const std::string mode = lowered(node.attrs().text("rounding_mode"));
  return Quantizer{*scale, *zero, low, high, mode == "round" || mode.starts_with("half")};
}

bool isPowerOfTwo(double scale) {
  return std::abs(std::log2(scale) - std::round(std::log2(scale))) < 1e-5;
}

Range rangeFor(const Quantizer& own, const Arithmetic& arithmetic) {
  const auto low = static_cast<int64_t>(std::min(own.low - own.zero, 0.0));
  const auto high = static_cast<int64_t>(std::max(own.high - own.zero, 0.0));
  const int64_t centred = ops::bitsFor(low, high);
  const int64_t needed = arithmetic.zeroPoints ? ops::bitsFor(0, high - low) - 1 : centred;
  if (needed > (arithmetic.name.empty() ? 16 : arithmetic.activationBits)) {
    fail("it needs {} bits{}, and 'activation_bits' is {}", needed,
         arithmetic.zeroPoints ? "" : " without 'zero_points'", arithmetic.activationBits);
  }
  if (arithmetic.hasPowersOfTwo() && !isPowerOfTwo(own.scale)) {
    fail("its scale {:.6g} is no power of two, which '{}' needs", own.scale,
         arithmetic.shiftsOnly ? "rescale" : "multiplier_bits");
  }
  Grid grid{static_cast<float>(own.scale), 0, std::max(needed, arithmetic.activationBits)};
  if (centred > grid.bits) grid.zero = grid.lowest() - low;
  return {grid, static_cast<int64_t>(own.low - own.zero) + grid.zero,
          static_cast<int64_t>(own.high - own.zero) + grid.zero};
}

/// The Clip that is the only reader of a QuantizeLinear, and so narrows it; else null.
const Node* takeClip(const Node& quantizer, Quantizer& own) {
  const Value* y = quantizer.output();
  const Node* clip = y->hasOneUse() ? y->uses()[0].node : nullptr;
  if (kindOf(quantizer) != Kind::Quantize || !clip || !clip->is("Clip") || clip->input(0) != y)
    return nullptr;
  const auto low = clip->input(1) ? numberIn(clip->input(1)) : own.low;
  const auto high = clip->input(2) ? numberIn(clip->input(2)) : own.high;
  if (!low || !high || *low > *high) return nullptr;
  std::tie(own.low, own.high) = std::pair(*low, *high);
  return clip;
}

/// Replaces the quantizers of activations. Integers that they gave become floats.
class Stripper {
 public:
  Stripper(Model& model, const Arithmetic& arithmetic, Prequantized& stated)
      : model_(model), arithmetic_(arithmetic), stated_(stated) {}

  void visit(GraphNode& node) {
    const bool dequantizes = kindOf(node) == Kind::Dequantize;
    if (dequantizes || isQonnx(node) || kindOf(node) == Kind::Quantize) {
      std::optional<Quantizer> own = quantizerOf(node);
      if (!own) return;
      const Node* clip = takeClip(node, *own);
      if (dequantizes && reals_.contains(node.input(0))) {
        const auto& [real, source] = reals_.at(node.input(0));
        // Another scale than the one that it was quantized with makes it another value.
        if (source.scale == own->scale && source.zero == own->zero) return replace(node, real);
      }
      state(node, *own, dequantizes || !own->rounds);
      if (clip) reals_[clip->output()] = reals_.at(node.output());
    } else if (const size_t moved = ops::movedOperands(node);
               moved == 1 && !ops::fillerIndexOf(node) && reals_.contains(node.input(0))) {
      const auto [real, source] = reals_.at(node.input(0));
      GraphNode& twin = model_.graph.addCopyOf(node, &node);
      Values operands(node.inputs().begin(), node.inputs().end());
      operands[0] = real;
      Graph::connect(twin, operands);
      inferNode(model_.graph, twin);
      for (size_t i = 0; i < node.outputs().size(); ++i) {
        twin.result(i)->rename(node.output(i)->name());
        reals_[node.output(i)] = {twin.output(i), source};
      }
    }
  }

 private:
  void replace(GraphNode& node, const Value* real) {
    GraphValue* alias =
        GraphBuilder(model_, model_.graph, &node).add("Identity", node.name(), {real});
    alias->rename(node.output()->name());
    model_.graph.replaceUses(node.output(), alias);
  }

  /// With `stays`, the layer goes on doing its work, and the Identity follows it.
  void state(GraphNode& node, const Quantizer& own, bool stays) {
    GraphBuilder build(model_, model_.graph, &node);
    const Value* x = node.input(0);
    if (stays)
      x = model_.graph
              .addCopyOf(
                  node, [](const Value* v) { return v; }, &node)
              .output();
    if (stays) model_.graph.edit(*x).rename(node.name() + ".float");
    GraphValue* y = build.add("Identity", node.name(), {x});
    y->rename(node.output()->name());
    stated_.ranges[y] =
        withContext([&] { return node.describe(); }, [&] { return rangeFor(own, arithmetic_); });
    if (kindOf(node) == Kind::Quantize) {
      reals_[node.output()] = {y, own};
      Graph::setOperand(node, 0, y);
    } else {
      model_.graph.replaceUses(node.output(), y);
    }
  }

  Model& model_;
  const Arithmetic& arithmetic_;
  Prequantized& stated_;
  /// What each tensor of integers stands for.
  std::map<const Value*, std::pair<const Value*, Quantizer>> reals_;
};

}  // namespace

bool isQuantized(const Graph& graph) {
  std::set<const Value*> data(graph.inputs().begin(), graph.inputs().end());
  for (const GraphNode& node : graph.nodes()) {
    if (std::none_of(node.reads().begin(), node.reads().end(),
                     [&](auto* x) { return data.contains(x); }))
      continue;
    if (kindOf(node) == Kind::Dynamic)
      fail("{} finds its scale as the model runs, so quantize the float model", node.describe());
    if (isQonnx(node) || kindOf(node) == Kind::Quantize || formOf(node)) return true;
    data.insert(node.outputs().begin(), node.outputs().end());
  }
  return false;
}

Prequantized takeWeights(Model& model) {
  Graph& graph = model.graph;
  for (GraphNode& node : graph.nodes()) {
    if (const auto form = formOf(node)) spellOut(model, node, *form);
  }
  removeDeadCode(model);
  makeNamesUnique(graph);
  std::vector<std::pair<GraphValue*, Tensor>> weights;
  for (GraphNode& node : graph.nodes()) {
    const Tensor reals =
        isQonnx(node) || kindOf(node) == Kind::Dequantize ? fixedValue(node.output()) : Tensor();
    if (!reals) continue;
    GraphValue* weight = graph.addWeight(node.output()->name(), integersBehind(node, reals));
    graph.replaceUses(node.output(), weight);
    weights.emplace_back(weight, reals);
  }
  // While the weights are the integers, whatever moves them on to a layer moves those.
  inferTypes(graph);
  Prequantized stated;
  for (const GraphNode& node : graph.nodes()) {
    if (!Filters::canDescribe(node)) continue;
    const Value* source = node.input(1);
    while (source->producer() && ops::movedOperands(*source->producer()) == 1)
      source = source->producer()->input(0);
    if (std::any_of(weights.begin(), weights.end(), [&](auto& w) { return w.first == source; })) {
      std::vector<float> rows = Filters::of(node).rows;
      for (float& w : rows) w = std::nearbyint(w / ops::linearFormOf(node)->alpha);
      stated.integers[node.name()] = std::move(rows);
    }
  }
  for (auto& [weight, reals] : weights) weight->setType(reals.type(), reals);
  inferTypes(graph);
  removeDeadCode(model);
  makeNamesUnique(graph);
  return stated;
}

void takeActivations(Model& model, const Arithmetic& arithmetic, Prequantized& stated) {
  Stripper stripper(model, arithmetic, stated);
  for (GraphNode& node : model.graph.nodes()) stripper.visit(node);
  const std::vector<const GraphNode*> live = executionOrder(model.graph.outputs(), {});
  const std::set<const Node*> kept(live.begin(), live.end());
  std::erase_if(stated.ranges,
                [&](const auto& entry) { return !kept.contains(entry.first->producer()); });
  removeDeadCode(model);
  makeNamesUnique(model.graph);
}

void keepScales(const Filters& filters, const std::vector<float>& integers, RoundingTask& task) {
  const Arithmetic& arithmetic = task.arithmetic;
  int64_t bits = 2;
  for (int64_t row = 0; row < filters.outputs && integers.size() == filters.rows.size(); ++row) {
    const Eigen::Map<const Eigen::VectorXf> q(&integers[row * filters.width()], filters.width());
    const Eigen::Map<const Eigen::VectorXf> w(&filters.rows[row * filters.width()],
                                              filters.width());
    const double scale =
        q.isZero() ? 0 : w.cast<double>().dot(q.cast<double>()) / q.cast<double>().squaredNorm();
    // What was folded into the columns leaves no common scale, so the layer is rounded anew.
    if (!w.isApprox(q * static_cast<float>(scale), 1e-4F)) return task.scales.clear();
    const Eigen::VectorXf own = q * (scale < 0 ? -1 : 1);
    bits = std::max(bits, ops::bitsFor(std::llround(own.minCoeff()), std::llround(own.maxCoeff())));
    task.scales.push_back(std::abs(scale));
  }
  if (task.scales.empty()) return;
  const double largest = *std::max_element(task.scales.begin(), task.scales.end());
  if (largest == 0) return task.scales.clear();
  for (double& scale : task.scales) {
    if (scale == 0) scale = largest;
    if (!arithmetic.scalesByChannel && scale < largest * (1 - 1e-5))
      fail("it has a scale for each channel, and 'weight_scales' is \"tensor\"");
    if (arithmetic.shiftsOnly && !isPowerOfTwo(scale))
      fail("its weights' scale {:.6g} is no power of two, which 'rescale' needs", scale);
  }
  const auto fitting =
      std::lower_bound(arithmetic.weightBits.begin(), arithmetic.weightBits.end(), bits);
  if (bits > 16 || (!arithmetic.name.empty() && fitting == arithmetic.weightBits.end()))
    fail("its weights need {} bits, and 'weight_bits' is {}", bits, arithmetic.weightBits.back());
  task.bits = arithmetic.name.empty() ? bits : *fitting;
}

double shareMovedByBiases(const Filters& filters, const RoundingTask& task) {
  double share = 0;
  for (size_t row = 0; row < task.scales.size(); ++row)
    share += std::abs(std::remainder(filters.bias[row], task.scales[row] * task.input.scale));
  return share / task.output.grid.scale / static_cast<double>(filters.outputs);
}

bool hasIntegers(const Node& layer, const std::vector<float>& integers) {
  const std::vector<float> own =
      analysis::LinearLayer::of(&layer)->weightByOutput().values<float>();
  if (own.size() != integers.size()) return false;
  const int64_t outputs = layer.input(2)->constant().size();
  const Eigen::Map<const Eigen::MatrixXf> a(own.data(), std::ssize(own) / outputs, outputs);
  const Eigen::Map<const Eigen::MatrixXf> b(integers.data(), a.rows(), outputs);
  for (int64_t row = 0; row < outputs; ++row) {
    if (a.col(row) != b.col(row) && a.col(row) != -b.col(row)) return false;
  }
  return true;
}

}  // namespace ceras::quant
