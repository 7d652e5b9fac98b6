#include "formats/onnx/quantized.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "eval/evaluator.hpp"
#include "kernels/rounding.hpp"
#include "ops/common.hpp"
#include "ops/graph_builder.hpp"
#include "ops/integer.hpp"
#include "ops/quantized.hpp"
#include "ops/raise_opset.hpp"
#include "rewrite/commit.hpp"

namespace ceras::onnx {
namespace {

using ops::Activation;
using ops::Grid;

Tensor realOf(double value) { return Tensor::scalar(DType::Float32, value); }

/// Without VNNI, ONNX Runtime adds pairs of products of uint8 and int8 in 16 bits. Weights of 7
/// bits are safe, and so is uint8 on both sides.
bool canSaturate(const Tensor& weights, int64_t bits) {
  return weights.dtype() == DType::Int8 && bits > 7;
}

/// Each byte plus 128.
Tensor asUnsigned(const Tensor& bytes) {
  Tensor result = Tensor::allocate(DType::UInt8, bytes.shape());
  std::ranges::transform(bytes.bytes(), result.mutableData<std::byte>(),
                         [](std::byte byte) { return byte ^ std::byte{0x80}; });
  return result;
}

/// Two in each byte, the first in the lower half.
Tensor asNibbles(const Tensor& bytes) {
  std::vector<std::byte> packed((bytes.size() + 1) / 2);
  for (int64_t i = 0; i < bytes.size(); ++i)
    packed[i / 2] |= (bytes.bytes()[i] & std::byte{15}) << (i % 2 * 4);
  return Tensor::copyOf(ops::kInt4, bytes.shape(), packed);
}

/// The factor with which `reals` round to within 1 of a table's entries; 1 if that will do.
std::optional<float> gainOf(const Tensor& entries, const std::vector<float>& reals,
                            const Grid& grid) {
  const Ints want = entries.values<int64_t>();
  double least = 0;
  double most = INFINITY;
  for (size_t i = 0; i < want.size(); ++i) {
    if (reals[i] == 0 || want[i] == grid.lowest() || want[i] == grid.highest()) continue;
    const double middle = grid.realOf(want[i]) / reals[i];
    const double slack = grid.scale / 2.0 / std::abs(reals[i]);
    least = std::max(least, middle - slack);
    most = std::min(most, middle + slack);
  }
  constexpr double kNearOne = 1e-4;
  const bool allowsOne = least < 1 + kNearOne && most > 1 - kNearOne;
  for (const float gain : {allowsOne ? 1 : static_cast<float>(std::midpoint(least, most)), 1.0F}) {
    std::vector<float> scaled = reals;
    for (float& real : scaled) real *= gain;
    const Ints got = grid.integersOf(Tensor::of({std::ssize(scaled)}, scaled)).values<int64_t>();
    if (std::isfinite(gain) &&
        std::ranges::equal(got, want, [](int64_t a, int64_t b) { return std::abs(a - b) <= 1; }))
      return gain;
  }
  return std::nullopt;
}

class Speller {
 public:
  Speller(Model& model, bool qonnx)
      : model_(model), graph_(model.graph), qonnx_(qonnx), grids_(ops::gridsOf(model.graph)) {}

  void run() {
    for (GraphNode& node : graph_.nodes()) {
      node_ = &node;
      withContext([&] { return node.describe() + " cannot be written as ONNX"; },
                  [&] { spell(node); });
    }
    removeDeadCode(model_);
    makeNamesUnique(graph_);
  }

 private:
  GraphValue* add(std::string_view type, std::string_view suffix, Values operands,
                  Attrs attrs = {}) {
    return GraphBuilder(model_, graph_, node_)
        .add(type, node_->name() + std::string(suffix), std::move(operands), std::move(attrs));
  }
  const Value* constant(Tensor tensor, std::string_view suffix) {
    return graph_.addWeight(node_->name() + std::string(suffix), std::move(tensor));
  }

  void spell(GraphNode& node) {
    if (ops::leavesIntegers(node)) {
      const DType dtype = node.output()->type().dtype;
      const Value* y = operand(0);
      if (dtype != DType::Float32) y = add("Cast", "", {y}, {{"to", static_cast<int64_t>(dtype)}});
      if (node.output()->isGraphOutput() && y->isGraphOutput()) y = add("Identity", "", {y});
      if (node.output()->isGraphOutput()) graph_.edit(*y).rename(node.output()->name());
      return graph_.replaceUses(node.output(), y);
    }
    if (ops::isIntegerLayer(node))
      return finish(0, rounded(floatLayer(node), Grid::of(node.attrs()), node.attrs()));
    if (node.outputs().empty() || !grids_.contains(node.output())) return;
    const Grid grid = grids_.at(node.output());
    Values operands(node.inputs().begin(), node.inputs().end());
    for (size_t i = 0; i < ops::movedOperands(node); ++i)
      operands[i] = realOperand(operands[i], grid);
    if (const auto filler = ops::fillerIndexOf(node)) {
      operands.resize(std::max(operands.size(), *filler + 1));
      operands[*filler] = constant(grid.realsOf(fillerOf(node)), ".value");
    }
    GraphNode& twin = graph_.addCopyOf(node, &node);
    Graph::connect(twin, operands);
    inferNode(graph_, twin);
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      twin.result(i)->rename(node.output(i)->name() + ".float");
      finish(i, qonnx_ ? twin.result(i) : rounded(twin.result(i), grid, {}));
    }
  }

  /// Layers that want the integers themselves get them back.
  void finish(size_t index, GraphValue* real) {
    const Value* old = node_->output(index);
    reals_[old] = real;
    const Grid grid = grids_.at(old);
    for (const Use& use : std::vector(old->uses())) {
      if (use.node && use.node->op() && use.node->op()->has(OpDef::ShapeOnly))
        Graph::setOperand(graph_.edit(*use.node), 0, real);
    }
    const auto takesReals = [&](const Use& use) {
      return use.node &&
             (ops::isIntegerLayer(*use.node) || use.index < ops::movedOperands(*use.node));
    };
    if (std::all_of(old->uses().begin(), old->uses().end(), takesReals))
      return real->rename(old->name());
    GraphValue* integers = add("QuantizeLinear", ".integers", withGrid(real, grid, false));
    integers->rename(old->name());
    graph_.replaceUses(old, integers);
    reals_[integers] = real;
  }

  /// Between layers the integers are unsigned. ONNX Runtime's x86 kernels take no others, and its
  /// own conversion of signed ones breaks some graphs.
  Values withGrid(const Value* x, const Grid& grid, bool isUnsigned) {
    const bool wide = grid.dtype() == DType::Int16;
    const DType dtype = !isUnsigned ? grid.dtype() : wide ? DType::UInt16 : DType::UInt8;
    const int64_t offset = isUnsigned ? 1 << (bitsOf(dtype) - 1) : 0;
    return {
        x, constant(realOf(grid.scale), ".scale"),
        constant(Tensor::scalar(dtype, static_cast<double>(grid.zero + offset)), ".zero_point")};
  }

  const Value* realOperand(const Value* x, const Grid& grid) {
    if (reals_.contains(x)) return reals_.at(x);
    if (isComputable(x))
      return rounded(constant(grid.realsOf(constantOf(x)), ".constant"), grid, {});
    return add("DequantizeLinear", ".input", withGrid(x, grid, false));
  }
  const Value* operand(size_t index) {
    return realOperand(node_->input(index), Grid::ofInput(node_->attrs(), index));
  }

  const Value* quant(const Value* x, const Tensor& scale, int64_t zero, int64_t bits, Attrs attrs) {
    attrs.set("narrow", int64_t{0});
    return add(
        "Quant", ".quant",
        {x, constant(scale, ".scale"), constant(realOf(static_cast<double>(zero)), ".zero_point"),
         constant(realOf(static_cast<double>(bits)), ".bits")},
        std::move(attrs));
  }

  /// `layer` has the bounds and the rounding, if there are any.
  GraphValue* rounded(const Value* y, const Grid& grid, const Attrs& layer) {
    const int64_t min = layer.has("min") ? layer.integer("min") : grid.lowest();
    const int64_t max = layer.has("max") ? layer.integer("max") : grid.highest();
    const bool floors = layer.has("rounding") && layer.text("rounding") == "floor";
    if (qonnx_) return asQonnx(y, grid, min, max, floors, layer.has("function"));
    if (floors && !layer.has("accumulator_bits")) {
      // Just under half a step, so that a whole number stays what it is.
      y = add("Sub", ".floor", {y, constant(realOf(0.499 * grid.scale), ".half")});
    }
    const Grid held{.bits = bitsOf(grid.dtype())};
    const bool clamps = min > held.lowest() || max < held.highest();
    // ONNX Runtime has integer kernels only for a layer that QuantizeLinear reads at once, and
    // clips no integers of 16 bits.
    if (clamps && held.bits > 8) y = clipped(y, grid, min, max);
    Values operands = withGrid(y, grid, true);
    operands[0] = add("QuantizeLinear", ".quantize", operands);
    if (clamps && held.bits == 8) {
      const auto bound = [&](int64_t q, const char* suffix) {
        return constant(Tensor::scalar(DType::UInt8, static_cast<double>(q - held.lowest())),
                        suffix);
      };
      operands[0] = add("Clip", ".clip", {operands[0], bound(min, ".min"), bound(max, ".max")});
    }
    return add("DequantizeLinear", ".dequantize", operands);
  }

  const Value* clipped(const Value* y, const Grid& grid, int64_t min, int64_t max) {
    if (min == grid.zero && max == Grid{.bits = qonnx_ ? grid.bits : 16}.highest())
      return add("Relu", ".relu", {y});
    return add("Clip", ".clip", {y},
               {{"min", static_cast<float>(grid.realOf(min))},
                {"max", static_cast<float>(grid.realOf(max))}});
  }

  /// FINN takes only an unsigned Quant after a Relu, so that has just the bits that are left.
  GraphValue* asQonnx(const Value* y, const Grid& grid, int64_t min, int64_t max, bool floors,
                      bool hasFunction) {
    const auto levels = static_cast<uint64_t>(max - min + 1);
    const bool isUnsigned = min == grid.zero && levels > 1 && std::has_single_bit(levels);
    if (isUnsigned && (hasFunction || min > grid.lowest()))
      y = add("Relu", ".relu", {y});
    else if (!isUnsigned && (min > grid.lowest() || max < grid.highest()))
      y = clipped(y, grid, min, max);
    const bool isSigned = !isUnsigned && grid.zero != grid.lowest();
    return &graph_.edit(
        *quant(y, realOf(grid.scale), isSigned ? grid.zero : 0,
               isUnsigned ? std::countr_zero(levels) : grid.bits,
               {{"signed", int64_t{isSigned}}, {"rounding_mode", floors ? "FLOOR" : "ROUND"}}));
  }

  const Value* floatLayer(const GraphNode& node) {
    if (ops::entersIntegers(node)) {
      const Value* x = node.input(0);
      return x->type().dtype == DType::Float32 ? x
                                               : add("Cast", ".float", {x}, {{"to", int64_t{1}}});
    }
    if (node.is("IntTable")) return table(node);
    if (node.is("IntSoftmax")) return softmax(node);
    if (node.is("IntResize")) return resized(node);
    const plan::Builder::Scaling scaling = ops::scalingOf(callOf(node));
    if (ops::hasAccumulator(node)) return product(node, scaling);
    const int64_t widest = std::ranges::max(node.attrs().ints("input_bits"));
    const double lift = std::exp2(kernels::liftFor(plan::kernelType(Grid{.bits = widest}.dtype())));
    // What the layer multiplies by, over what the scales ask for.
    const auto gain = [&](size_t term, double step) {
      return (scaling.shifts.size() > 1 ? lift * scaling.ratio(2) : 1) * scaling.ratio(term) *
             node.attrs().real("scale") / step;
    };
    const auto times = [&](const Value* x, double factor) {
      return std::abs(factor - 1) < 1e-3
                 ? x
                 : add("Mul", ".gain", {x, constant(realOf(factor), ".factor")});
    };
    const std::vector<float>& steps = node.attrs().reals("input_scales");
    if (node.is("IntAdd")) {
      const double second = gain(1, steps[1]);
      // The error of a small term's multiplier counts by that term's share.
      const bool negligible = std::abs(std::abs(second) - 1) * steps[1] < 1e-3 * steps[0];
      const bool alike = std::abs(gain(0, steps[0]) - 1) * steps[0] < 1e-3 * steps[1];
      return add(second < 0 ? "Sub" : "Add", "",
                 {times(operand(0), alike ? 1 : gain(0, steps[0])),
                  times(operand(1), negligible ? 1 : std::abs(second))});
    }
    if (node.is("IntMul"))
      return times(add("Mul", "", {operand(0), operand(1)}), gain(0, double{steps[0]} * steps[1]));
    if (node.is("IntRescale")) return times(operand(0), gain(0, steps[0]));
    const Shape shape = node.input(0)->type().shape.value_or(Shape(3));
    const bool whole = !ops::has(&node, OpDef::Slides);
    const Dim count = whole ? ops::dimProduct(std::span(shape).subspan(2))
                            : ceras::product(node.attrs().ints("kernel_shape"));
    if (!count.known()) fail("the size of its image is not known");
    const char* type = whole ? "GlobalAveragePool" : "AveragePool";
    return times(
        add(type, "", {operand(0)}, attrsAs(type)),
        gain(scaling.multipliers.size() - 1, steps[0] / static_cast<double>(count.value())));
  }

  const Value* softmax(const GraphNode& node) {
    const float beta = node.attrs().real("beta");
    const Value* x = operand(0);
    if (beta != 1) x = add("Mul", ".beta", {x, constant(realOf(beta), ".factor")});
    return add("Softmax", "", {x}, {{"axis", x->type().rank() - 1}});
  }

  const Value* resized(const GraphNode& node) {
    if (!node.output()->type().isStatic()) fail("its batch has no fixed size");
    Attrs attrs = attrsAs("Resize");
    attrs.set("mode", std::string("linear"));
    const Value* sizes = constant(Tensor::ofInts(node.output()->type().dims()), ".sizes");
    return add("Resize", "", {operand(0), nullptr, nullptr, sizes}, attrs);
  }

  /// Those of the layer's attributes that the standard operator has too.
  Attrs attrsAs(std::string_view type) const {
    Attrs attrs;
    for (const Attribute& attribute : node_->attrs()) {
      if (findAttribute(*model_.ops->find(type, model_.opset()), attribute.name))
        attrs.set(attribute);
    }
    return attrs;
  }

  const Value* table(const GraphNode& node) {
    const Grid in = Grid::ofInput(node.attrs(), 0);
    const Grid out = Grid::of(node.attrs());
    const Tensor entries = constantOf(node.input(1));
    if (!entries) fail("its table is not a constant");
    const Value* x = operand(0);
    if (const auto function = ops::functionOf(node.attrs())) {
      const OpDef* op = model_.ops->find(ops::infoOf(*function).op, model_.opset());
      const Value* y = op ? add(op->name, "", {x}, ops::attrsOf(*function)) : nullptr;
      const Tensor points =
          in.realsOf(Tensor::ofInts(ops::offsets(entries.size(), 1, in.lowest())));
      const Tensor reals = y ? evaluate({&y, 1}, {{x, points}}).results[0] : Tensor();
      // The name is only a label: the table may have been edited, or clamped.
      if (const auto gain = y ? gainOf(entries, reals.values<float>(), out) : std::nullopt)
        return *gain == 1 ? y : add("Mul", ".gain", {y, constant(realOf(*gain), ".factor")});
    }
    const Value* steps = add("Div", ".steps", {x, constant(realOf(in.scale), ".scale")});
    const Value* index =
        add("Add", ".offset",
            {steps, constant(realOf(static_cast<double>(in.zero - in.lowest()) + 0.5), ".first")});
    return add("Gather", "",
               {constant(out.realsOf(entries), ".table"),
                add("Cast", ".index", {index}, {{"to", int64_t{7}}})});
  }

  /// Integers with a scale for each entry of `axis`, or with one for all.
  const Value* stored(const Tensor& integers, const std::vector<float>& scales, int64_t axis,
                      int64_t bits, std::string_view name) {
    Ints along(qonnx_ && scales.size() > 1 ? integers.rank() : 0, 1);
    if (!along.empty()) along[axis] = std::ssize(scales);
    const Tensor scale =
        Tensor::of(qonnx_ || scales.size() == 1 ? along : Ints{std::ssize(scales)}, scales);
    const std::string suffix(name);
    if (!qonnx_) {
      const bool offset = canSaturate(integers, bits);
      const Tensor zero =
          Tensor::scalar(offset ? DType::UInt8 : integers.dtype(), offset ? 128 : 0);
      const Tensor zeros = ops::broadcastTo(zero, scale.shape());
      const bool packs = bits <= 4 && integers.dtype() == DType::Int8;
      return add("DequantizeLinear", suffix + ".float",
                 {constant(packs    ? asNibbles(integers)
                           : offset ? asUnsigned(integers)
                                    : integers,
                           name),
                  constant(scale, suffix + "_scale"),
                  constant(packs ? asNibbles(zeros) : zeros, suffix + "_zero_point")},
                 {{"axis", axis}});
    }
    std::vector<float> reals = ops::broadcastTo(scale, integers.shape()).values<float>();
    const std::vector<float> steps = integers.values<float>();
    for (size_t i = 0; i < reals.size(); ++i) reals[i] *= steps[i];
    return quant(constant(Tensor::of(integers.shape(), reals), name), scale, 0, bits,
                 {{"signed", int64_t{1}}, {"rounding_mode", "ROUND"}});
  }

  const Value* product(const GraphNode& node, const plan::Builder::Scaling& scaling) {
    const Attrs& attrs = node.attrs();
    const double in = Grid::ofInput(attrs, 0).scale;
    const double out = attrs.real("scale");
    const bool floors = attrs.text("rounding") == "floor" && !qonnx_;
    std::vector<float> scales;
    std::vector<float> biasScales;
    std::vector<double> bias;
    for (size_t c = 0; c < scaling.bias.size(); ++c) {
      const double ratio = scaling.ratio(c);
      bias.push_back(static_cast<double>(scaling.bias[c]) -
                     (floors && ratio != 0 ? std::trunc(0.5 / ratio) : 0));
      if (c >= std::max(scaling.multipliers.size(), scaling.shifts.size())) continue;
      scales.push_back(static_cast<float>(ratio * out / in));
      biasScales.push_back(scales.back() * static_cast<float>(in));
    }
    const int64_t outputs = std::ssize(bias);
    const Value* x = operand(0);
    if (qonnx_) {  // FINN scales a bias that comes from a Quant.
      for (int64_t c = 0; c < outputs; ++c) bias[c] *= biasScales[c % biasScales.size()];
      return weighted(node, x, scales,
                      constant(Tensor::of({outputs}, bias).as(DType::Float32), ".bias"));
    }
    if (std::ranges::all_of(bias, [](double v) { return std::abs(v) < 0x1p31; })) {
      const Tensor integers = Tensor::of({outputs}, bias).as(DType::Int32);
      return weighted(node, x, scales, stored(integers, biasScales, 0, 32, ".bias"));
    }
    // ONNX Runtime would round a layer's own float bias to 32 bits, and it takes an Add or a Sum
    // for one. So the negated bias is subtracted.
    for (int64_t c = 0; c < outputs; ++c) bias[c] *= -biasScales[c % biasScales.size()];
    Ints shape(node.input(1)->type().rank() - 1, 1);
    shape[0] = outputs;
    return add("Sub", ".biased",
               {weighted(node, x, scales, nullptr),
                constant(Tensor::of(shape, bias).as(DType::Float32), ".bias")});
  }

  /// `bias` may be null.
  const Value* weighted(const GraphNode& node, const Value* x, const std::vector<float>& scales,
                        const Value* bias) {
    const Tensor weight = constantOf(node.input(1));
    const int64_t bits = node.attrs().integer("weight_bits");
    const auto operandsWith = [&](const Value* w) {
      return bias ? Values{x, w, bias} : Values{x, w};
    };
    const LinearForm::Kind kind = ops::linearFormOf(node).value().kind;
    if (kind == LinearForm::Conv)
      return add("Conv", "", operandsWith(stored(weight, scales, 0, bits, ".weight")),
                 attrsAs("Conv"));
    if (kind == LinearForm::ConvTranspose)
      return add("ConvTranspose", "", operandsWith(transposedWeight(weight, scales, bits)),
                 attrsAs("ConvTranspose"));
    if (x->type().rank() == 2)
      return add("Gemm", "", operandsWith(stored(weight, scales, 0, bits, ".weight")),
                 {{"transB", int64_t{1}}});
    // Given weights of 8 bits, ONNX Runtime would round a MatMul's wider input to 8 bits too.
    const bool isWide = Grid::ofInput(node.attrs(), 0).dtype() == DType::Int16;
    const Tensor columns = ops::transposed(isWide ? weight.as(DType::Int16) : weight, {1, 0});
    const Value* y = add("MatMul", "", {x, stored(columns, scales, 1, bits, ".weight")});
    return bias ? add("Add", ".biased", {y, bias}) : y;
  }

  /// With groups, no one axis of the weight runs along the outputs.
  const Value* transposedWeight(const Tensor& weight, const std::vector<float>& scales,
                                int64_t bits) {
    const int64_t groups = node_->attrs().integer("group");
    if (groups == 1 || scales.size() == 1) return stored(weight, scales, 1, bits, ".weight");
    const Tensor rows = ops::weightByOutput(callOf(*node_), true);
    const Value* w = stored(rows.reshaped({std::ssize(scales), rows.size() / std::ssize(scales)}),
                            scales, 0, bits, ".weight");
    w = add("Reshape", ".grouped", {w, constant(Tensor::ofInts(rows.shape()), ".groups")});
    w = add("Transpose", ".swapped", {w}, {{"perm", Ints{0, 2, 1, 3}}});
    return add("Reshape", ".shaped", {w, constant(Tensor::ofInts(weight.shape()), ".shape")});
  }

  Model& model_;
  Graph& graph_;
  bool qonnx_;
  std::map<const Value*, Grid> grids_;
  std::map<const Value*, const Value*> reals_;
  GraphNode* node_ = nullptr;
};

bool hasOtherWidths(const Graph& graph) {
  const auto isWide = [](const Value* value) {
    return value && value->type().dtype == DType::Int16;
  };
  return std::ranges::any_of(graph.nodes(), [&](const GraphNode& node) {
    const bool isNarrow = ops::hasAccumulator(node) && node.attrs().integer("weight_bits") <= 4;
    return ops::isIntegerLayer(node) &&
           (isNarrow || isWide(node.output()) || std::ranges::any_of(node.inputs(), isWide));
  });
}

}  // namespace

// Scales by channel need opset 13, and 4 or 16 bits need 21.
int64_t opsetForIntegers(bool otherWidths, bool qonnx) {
  return qonnx ? 11 : otherWidths ? 21 : 13;
}

Model withStandardQuantization(const Model& model, bool qonnx) {
  Model copy = model.clone();
  raiseOpset(copy, opsetForIntegers(hasOtherWidths(copy.graph), qonnx));
  Speller(copy, qonnx).run();
  if (ops::hasIntegerLayers(copy.graph))
    fail("integer layers in a subgraph cannot be written as ONNX");
  return copy;
}

}  // namespace ceras::onnx
