#include "learn/gradient.hpp"

#include <algorithm>

#include "analysis/curves.hpp"
#include "analysis/filters.hpp"
#include "eval/evaluator.hpp"
#include "ops/activation.hpp"
#include "ops/common.hpp"
#include "ops/conv.hpp"
#include "ops/window.hpp"

namespace ceras::learn {
namespace {

Ints dimsOf(const Value* value) { return value->type().dims(); }

/// The last `rank` of the kernels' axes, as the attributes of a Conv or of its transpose.
Attrs windowOf(const kernels::Axes& axes, size_t rank, int64_t groups, bool transposed) {
  ops::Window window;
  Ints ends;
  Ints extra;
  for (const kernels::Axis& axis : std::span(axes).last(rank)) {
    window.kernel.push_back(axis.kernel);
    window.strides.push_back(axis.stride);
    window.dilations.push_back(axis.dilation);
    window.pads.push_back(axis.padBegin);
    const int64_t beyond = (axis.out - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1 -
                           axis.padBegin - axis.in;
    ends.push_back(std::max<int64_t>(beyond, 0));
    extra.push_back(std::max<int64_t>(-beyond, 0));
  }
  window.pads.insert(window.pads.end(), ends.begin(), ends.end());
  Attrs attrs{{"group", groups}};
  window.store(attrs);
  if (transposed) attrs.set("output_padding", extra);
  return attrs;
}

/// The axes and the weight of the Conv that is the transpose of a Conv with no strides.
std::optional<kernels::Axes> mirrored(kernels::Axes axes) {
  for (kernels::Axis& axis : axes) {
    const int64_t reach = (axis.kernel - 1) * axis.dilation;
    if (axis.stride > 1 || axis.padBegin > reach || axis.out > axis.in + axis.padBegin)
      return std::nullopt;
    std::swap(axis.in, axis.out);
    axis.padBegin = reach - axis.padBegin;
  }
  return axes;
}
Tensor mirrored(const analysis::Filters& filters) {
  const int64_t outputs = filters.outputs / filters.groups;
  const int64_t inputs = filters.width() / filters.taps;
  std::vector<float> rows = filters.rows;
  for (auto taps = rows.begin(); taps != rows.end(); taps += filters.taps)
    std::reverse(taps, taps + filters.taps);
  Ints shape = filters.shape;
  shape[0] = filters.groups * inputs;
  shape[1] = outputs;
  return ops::transposed(Tensor::of({filters.groups, outputs, inputs, filters.taps}, rows),
                         {0, 2, 1, 3})
      .reshaped(shape);
}

bool reduces(const Node& layer) {
  return layer.attrs().has("keepdims") || layer.is("GlobalAveragePool") ||
         layer.is("GlobalMaxPool");
}

}  // namespace

bool takesGradient(const Value* value) {
  return value && isFloat(value->type().dtype) && value->type().isStatic() &&
         product(dimsOf(value)) > 0 && !isComputable(value);
}

std::vector<const GraphNode*> lastFirst(const Graph& graph) {
  std::vector<const GraphNode*> layers;
  for (const GraphNode& node : graph.nodes()) layers.push_back(&node);
  std::ranges::reverse(layers);
  return layers;
}

std::vector<float> randomSigns(Random& random, int64_t count) {
  std::vector<float> signs(count);
  uint64_t bits = 0;
  for (int64_t i = 0; i < count; ++i) {
    bits = i % 64 == 0 ? random.bits() : bits >> 1U;
    signs[i] = (bits & 1U) != 0 ? 1 : -1;
  }
  return signs;
}

Backpropagation::Backpropagation(Model& model)
    : graph_(model.graph), model_(model), newest_(model.withGraph({})) {
  newest_.opsets = {{"", kLastOpset}};
}

const Value* Backpropagation::add(std::string_view type, Values operands, Attrs attrs) {
  return GraphBuilder(newest_, graph_)
      .add(type, fmt::format("gradient {}", graph_.nodes().size()), std::move(operands),
           std::move(attrs));
}

const Value* Backpropagation::constant(Tensor tensor) {
  return graph_.addWeight({}, std::move(tensor));
}

const Value* Backpropagation::number(double value) {
  return constant(Tensor::scalar(DType::Float32, value));
}

const Value* Backpropagation::as(DType dtype, const Value* x) {
  return x->type().dtype == dtype ? x : add("Cast", {x}, {{"to", static_cast<int64_t>(dtype)}});
}

const Value* Backpropagation::reshaped(const Value* x, const Ints& shape) {
  return dimsOf(x) == shape ? x : add("Reshape", {x, constant(Tensor::ofInts(shape))});
}

Values Backpropagation::withOperand(const GraphNode& layer, size_t index, const Value* operand) {
  GraphNode& copy = graph_.addCopyOf(layer, [](const Value* read) { return read; });
  Graph::setOperand(copy, index, as(layer.input(index)->type().dtype, operand));
  for (size_t i = 0; i < copy.outputs().size(); ++i) copy.result(i)->fused = false;
  return {copy.outputs().begin(), copy.outputs().end()};
}

const Value* Backpropagation::of(const Value* value) const {
  const auto found = gradients_.find(value);
  return found == gradients_.end() ? nullptr : found->second;
}

void Backpropagation::feed(const Value* value, const Value* gradient) {
  const Value*& sum = gradients_[value];
  sum = sum ? add("Add", {sum, gradient}) : gradient;
}

void Backpropagation::feedBroadcast(const Value* x, const Value* gradient) {
  const Ints wide = dimsOf(gradient);
  Ints own = dimsOf(x);
  own.insert(own.begin(), wide.size() - own.size(), 1);
  Ints axes = ops::indexRange(std::ssize(wide));
  std::erase_if(axes, [&](int64_t axis) { return own[axis] == wide[axis]; });
  if (!axes.empty()) gradient = add("ReduceSum", {gradient, constant(Tensor::ofInts(axes))});
  feed(x, reshaped(gradient, dimsOf(x)));
}

const Value* Backpropagation::spread(const Value* gradient, const Value* weight, int64_t groups,
                                     const kernels::Axes& axes, const Ints& in) {
  return add("ConvTranspose", {gradient, weight}, windowOf(axes, in.size() - 2, groups, true));
}

void Backpropagation::through(const GraphNode& layer) {
  if (std::ranges::none_of(layer.outputs(), [&](const Value* y) { return of(y) != nullptr; }) ||
      std::ranges::none_of(layer.inputs(), takesGradient))
    return;
  const Value* x = layer.input(0);
  const Value* y = layer.output();
  const bool isPlain = takesGradient(x) && layer.op() && !ops::hasFusedActivation(layer);
  const auto isFixed = [](const Value* v) { return !v || takesGradient(v) || isComputable(v); };
  if (isPlain && (ops::has(&layer, OpDef::View) || ops::has(&layer, OpDef::Converts)) && of(y))
    return feed(x, reshaped(of(y), dimsOf(x)));
  if (isPlain && analysis::Filters::canDescribe(layer)) return throughWeights(layer);
  const bool picks = ops::holds(layer, OpDef::Picks);
  if (isPlain && reduces(layer) && x->type().rank() == y->type().rank() &&
      (picks || layer.is("GlobalAveragePool") || layer.is("ReduceMean")))
    return throughReduction(layer, picks);
  const bool slides = ops::has(&layer, OpDef::Slides);
  if (isPlain && slides && layer.inputs().size() == 1 && ops::Window::of(layer))
    return throughPool(layer);
  const bool moves = ops::movedOperands(layer) > 0 && !slides && !reduces(layer);
  if (moves && std::ranges::all_of(layer.inputs(), isFixed)) return throughMove(layer);
  const bool byElement =
      of(y) && (analysis::isPointwise(model_, layer) || layer.is("BatchNormalization"));
  for (size_t i = 0; i < layer.inputs().size(); ++i) {
    if (takesGradient(layer.input(i)))
      byElement ? throughElements(layer, i) : throughAnything(layer, i);
  }
}

void Backpropagation::throughWeights(const GraphNode& layer) {
  const Value* x = layer.input(0);
  const Value* gradient = of(layer.output());
  const analysis::Filters filters = analysis::Filters::of(layer);
  const auto weight = [&] {
    return constant(filters.weightOf(Tensor::of({std::ssize(filters.rows)}, filters.rows)));
  };
  if (filters.kind == LinearForm::Dense) return feed(x, add("MatMul", {gradient, weight()}));
  const bool transposed = filters.kind == LinearForm::ConvTranspose;
  const kernels::Axes axes = ops::convAxes(callOf(layer), dimsOf(layer.output()), transposed);
  const size_t rank = dimsOf(x).size() - 2;
  if (transposed)
    return feed(x, add("Conv", {gradient, weight()}, windowOf(axes, rank, filters.groups, false)));
  // The kernels of a Conv are much faster than those of its transpose.
  const std::optional<kernels::Axes> back = mirrored(axes);
  feed(x, back ? add("Conv", {gradient, constant(mirrored(filters))},
                     windowOf(*back, rank, filters.groups, false))
               : spread(gradient, weight(), filters.groups, axes, dimsOf(x)));
}

void Backpropagation::throughElements(const GraphNode& layer, size_t index) {
  const Value* x = layer.input(index);
  const Value* gradient = of(layer.output());
  if (ops::has(&layer, OpDef::Sums)) {
    const bool subtracts = layer.op()->affine && ops::signOf(layer, index) < 0;
    return feedBroadcast(x, subtracts ? add("Neg", {gradient}) : gradient);
  }
  if (ops::has(&layer, OpDef::Multiplies))
    return feedBroadcast(x, add("Mul", {gradient, as(DType::Float32, layer.input(1 - index))}));
  // The slope between x and a point a little further from 0, which even a Log is defined at.
  constexpr double kFurther = 1 + 1.0 / 128;
  constexpr double kLeastStep = 1e-30;
  const Value* here = as(DType::Float32, x);
  const Value* there = add("Mul", {here, number(kFurther)});
  const Value* rise = add("Sub", {as(DType::Float32, withOperand(layer, index, there)[0]),
                                  as(DType::Float32, layer.output())});
  const Value* step = add("Add", {add("Sub", {there, here}), number(kLeastStep)});
  feedBroadcast(x, add("Mul", {gradient, add("Div", {rise, step})}));
}

void Backpropagation::throughReduction(const GraphNode& layer, bool picks) {
  const Value* x = layer.input(0);
  const Value* y = layer.output();
  const double share =
      static_cast<double>(product(dimsOf(y))) / static_cast<double>(product(dimsOf(x)));
  const Value* shares = picks ? as(DType::Float32, add("Equal", {x, y}))
                              : add("Expand", {number(share), constant(Tensor::ofInts(dimsOf(x)))});
  feed(x, add("Mul", {of(y), shares}));
}

/// Each plane is an image of its own, and each tap of the window a channel.
void Backpropagation::throughPool(const GraphNode& layer) {
  const Value* x = layer.input(0);
  const ops::Window window = ops::Window::of(layer).value();
  Ints in = dimsOf(x);
  Ints out = dimsOf(layer.output());
  const kernels::Axes axes = window.axes(in, out);
  in[0] = out[0] = in[0] * in[1];
  in[1] = out[1] = 1;
  const int64_t taps = product(window.kernel);
  const bool picks = ops::has(&layer, OpDef::Picks);
  Ints shape{picks ? taps : 1, 1};
  shape.insert(shape.end(), window.kernel.begin(), window.kernel.end());
  std::vector<float> weights(product(shape), picks ? 0 : 1 / static_cast<float>(taps));
  for (int64_t tap = 0; tap < taps && picks; ++tap) weights[tap * taps + tap] = 1;
  const Value* weight = constant(Tensor::of(shape, weights));
  const Value* gradient = reshaped(of(layer.output()), out);
  if (picks) {
    const Value* axis = constant(Tensor::ofInts({1}));
    const Value* seen = add("Conv", {reshaped(as(DType::Float32, x), in), weight},
                            windowOf(axes, window.rank(), 1, false));
    const Value* away =
        add("Abs", {add("Sub", {seen, reshaped(as(DType::Float32, layer.output()), out)})});
    const Value* taken = as(DType::Float32, add("Equal", {away, add("ReduceMin", {away, axis})}));
    gradient = add("Mul", {taken, add("Div", {gradient, add("ReduceSum", {taken, axis})})});
  }
  feed(x, reshaped(spread(gradient, weight, 1, axes, in), dimsOf(x)));
}

/// The layer itself tells where each number goes, when it is given their positions.
void Backpropagation::throughMove(const GraphNode& layer) {
  OpCall call = callOf(layer);
  Ints starts{1};  // What is filled in has position 0.
  const size_t moved = ops::movedOperands(layer);
  for (size_t i = 0; i < call.operands.size(); ++i) {
    Operand& operand = call.operands[i];
    if (i < moved) {
      const Ints shape = dimsOf(layer.input(i));
      operand.value =
          Tensor::of(shape, ops::offsets(product(shape), 1, starts.back())).as(DType::Float64);
      starts.push_back(starts.back() + product(shape));
    } else if (operand.present) {
      operand.value = i == ops::fillerIndexOf(layer) ? Tensor::scalar(DType::Float64, 0)
                                                     : constantOf(layer.input(i));
    }
    if (operand.present) operand.type = operand.value.type();
  }
  const Tensors positions = runCall(*layer.op(), call);
  const Value* sums = add("Expand", {number(0), constant(Tensor::ofInts({starts.back()}))});
  for (size_t i = 0; i < positions.size(); ++i) {
    if (!of(layer.output(i))) continue;
    const int64_t size = positions[i].size();
    sums = add("ScatterND",
               {sums, constant(positions[i].as(DType::Int64).reshaped({size, 1})),
                reshaped(of(layer.output(i)), {size})},
               {{"reduction", "add"}});
  }
  for (size_t i = 0; i < moved; ++i) {
    if (!takesGradient(layer.input(i))) continue;
    const Value* own =
        add("Slice", {sums}, {{"starts", Ints{starts[i]}}, {"ends", Ints{starts[i + 1]}}});
    feed(layer.input(i), reshaped(own, dimsOf(layer.input(i))));
  }
}

/// Shakes the operand a little, and sees how much of that the gradients of the results feel.
void Backpropagation::throughAnything(const GraphNode& layer, size_t index) {
  constexpr double kShake = 1e-2;
  constexpr double kLeastShake = 1e-18;
  const Value* x = as(DType::Float32, layer.input(index));
  const Ints shape = dimsOf(x);
  const Attrs all{{"keepdims", int64_t{0}}};
  const Value* signs = constant(Tensor::of(shape, randomSigns(random_, product(shape))));
  const Value* size = add("Mul", {add("ReduceMean", {add("Abs", {x})}, all), number(kShake)});
  size = add("Add", {size, number(kLeastShake)});
  const Values shaken = withOperand(layer, index, add("Add", {x, add("Mul", {signs, size})}));
  const Value* felt = number(0);
  for (size_t i = 0; i < shaken.size(); ++i) {
    if (!of(layer.output(i))) continue;
    const Value* change =
        add("Sub", {as(DType::Float32, shaken[i]), as(DType::Float32, layer.output(i))});
    felt = add("Add",
               {felt, add("ReduceSumSquare", {add("Mul", {change, of(layer.output(i))})}, all)});
  }
  const Value* each = add("Div", {felt, number(static_cast<double>(product(shape)))});
  feed(layer.input(index), add("Mul", {signs, add("Div", {add("Sqrt", {each}), size})}));
}

}  // namespace ceras::learn
