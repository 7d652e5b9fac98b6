#include "schedule/sketch.hpp"

#include <algorithm>

#include "eval/evaluator.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "ops/lowering.hpp"
#include "ops/quantized.hpp"
#include "ops/vision.hpp"

namespace ceras::schedule {
namespace {

using plan::Array;
using plan::Arrays;
using plan::Builder;

bool hasArray(const Value& value) {
  const TensorType& type = value.type();
  return type.isStatic() && isNumeric(type.dtype) && bitsOf(type.dtype) >= 8;
}

Array tileOf(Array x, const std::array<int, 3>& axes, const Tile& tile) {
  for (int side = 0; side < 3; ++side) {
    const int axis = axes[side];
    if (axis >= 0 && axis < x.rank() && x.shape[axis] >= tile[side].first + tile[side].count)
      x = x.sliced(axis, tile[side].first, tile[side].count);
  }
  return x;
}

class Sketcher {
 public:
  Sketcher(const Target& target, const quant::SizeModel& sizes) : target_(target), sizes_(sizes) {}

  Sketch run(const Graph& graph, const std::vector<Task>& tasks) {
    for (const GraphValue* input : graph.inputs()) {
      if (input->fallback || !hasArray(*input)) continue;
      const TensorType& type = input->type();
      arrays_[input] = Builder::fresh(type.dtype, type.dims(), plan::rowMajor(type.rank()));
      arrays_[input].buffer->kind = plan::Buffer::Input;
    }
    Sketch sketch;
    plan::Plan& plan = sketch.plan;
    std::unordered_map<const plan::Buffer*, size_t> writers;
    std::vector<size_t> layerOwners;
    const auto endLayer = [&](size_t task) {
      for (size_t i = plan.layers.empty() ? 0 : plan.layers.back().end; i < build_.steps().size();
           ++i) {
        for (const Array& y : build_.steps()[i].outputs) writers[y.buffer.get()] = task;
      }
      plan.layers.push_back({.end = build_.steps().size()});
      layerOwners.push_back(task);
    };
    for (size_t i = 0; i < tasks.size(); endLayer(i++))
      tasks[i].claim ? addChain(*tasks[i].claim) : addLayer(*tasks[i].layer);
    for (const Value* output : graph.outputs()) {
      if (tasks.empty() || !arrays_.contains(output)) continue;
      const size_t task =
          writers.try_emplace(arrays_[output].buffer.get(), tasks.size() - 1).first->second;
      addOutput(*output);
      endLayer(task);
    }
    plan.steps = std::move(build_.steps());
    if (!forJobs_.empty()) plan::writeInPlace(plan);
    for (size_t i = 0; i < plan.layers.size(); ++i)
      sketch.owners.resize(plan.layers[i].end, layerOwners[i]);
    return sketch;
  }

 private:
  /// Whether it is a layer of floats that is counted as the integer layer that it will become.
  bool isQuantized(const Node& layer) const {
    return sizes_.isOfIntegers() && !sizes_.staysFloat(layer.name()) && !layer.outputs().empty() &&
           isFloat(layer.output()->type().dtype);
  }

  DType integerType() const { return sizes_.activationType(); }
  DType dtypeOf(const Value& value, bool quantized) const {
    return quantized && isFloat(value.type().dtype) ? integerType() : value.type().dtype;
  }
  kernels::Epilogue epilogue() const { return {plan::kernelType(integerType())}; }

  /// The data of `value` in the type that its reader wants; none for a weight or a dynamic size.
  Array read(const Value* value, bool quantized) {
    const auto own = arrays_.find(value);
    if (own == arrays_.end()) return {};
    Array x = own->second;
    const DType dtype = dtypeOf(*value, quantized);
    if (x.dtype() == dtype) return x;
    Array& other = converted_[value];
    if (!other)
      other = quantized ? build_.quantize(x, 1, epilogue())
                        : build_.cast(build_.dequantize(x, 1, 0), dtype);
    return other;
  }

  Array addStep(plan::Work work, Arrays inputs, DType dtype, const Ints& shape, const Ints& order) {
    Array y = Builder::fresh(dtype, shape, order);
    build_.steps().push_back({std::move(work), std::move(inputs), {y}});
    return y;
  }

  void addOutput(const Value& output) {
    const Array y = read(&output, false);
    const Ints order = plan::rowMajor(y.rank());
    if (y.isDense(order) && y.buffer->count == y.size() && y.buffer->kind != plan::Buffer::Input &&
        !forJobs_.contains(y.buffer))
      return;
    const Array port = Builder::fresh(y.dtype(), y.shape, order);
    port.buffer->kind = plan::Buffer::Output;
    build_.copy(y, port);
  }

  void addChain(const Claim& claim) {
    const Node& last = *claim.layers.back();
    const bool quantized = isQuantized(*claim.layers[0]);
    std::vector<Builder::Piece> pieces;
    for (size_t i = 0; i < claim.tiles.size(); ++i) {
      const plan::Circuit::Call call = callFor(claim, i, target_);
      plan::Step job{plan::Circuit{call}, operandsOf(claim, claim.tiles[i], call)};
      for (const Value* result : last.outputs()) {
        if (!hasArray(*result)) continue;
        Array y = Builder::fresh(dtypeOf(*result, quantized), result->type().dims(),
                                 plan::rowMajor(result->type().rank()));
        Ints corner(y.rank());
        for (int side = 0; call.isTile && side < std::min<int64_t>(3, y.rank()); ++side) {
          // Channels that are yet to be padded lie beyond the result.
          corner[side] = std::min(call.origin[side], y.shape[side]);
          y.shape[side] = std::min(claim.tiles[i][side].count, y.shape[side] - corner[side]);
        }
        arrays_[result] =
            job.outputs.emplace_back(Builder::fresh(y.dtype(), y.shape, call.orderOf(y)));
        pieces.push_back({job.outputs.back(), corner});
      }
      for (const Arrays* arrays : {&job.inputs, &job.outputs}) {
        for (const Array& x : *arrays) forJobs_.insert(x.buffer);
      }
      build_.steps().push_back(std::move(job));
    }
    if (claim.tiles.size() > 1 && !pieces.empty())
      arrays_[last.output()] = build_.assemble(last.output()->type().dims(), pieces);
  }

  Arrays operandsOf(const Claim& claim, const Tile& tile, const plan::Circuit::Call& call) {
    const bool quantized = isQuantized(*claim.layers[0]);
    const std::vector<Tile> parts = claim.chain.partsOf(tile);
    Arrays operands;
    for (size_t i = 0; i < parts.size(); ++i) {
      const Chain::Stage& stage = claim.chain.stages()[i];
      for (const Chain::Operand& operand : stage.operands) {
        Array x = operand.chained ? Array() : read(operand.value, quantized);
        if (!x) continue;
        const bool isOwn = arrays_[operand.value] == x;
        Array& whole = isOwn ? arrays_[operand.value] : converted_[operand.value];
        if (!call.isTile || call.channelsLast) x = whole = build_.operandOf(call, x);
        if (call.isTile)
          x = tileOf(x, operand.axes, operand.isInput ? stage.inputOf(parts[i]) : parts[i]);
        operands.push_back(build_.operandOf(call, x));
      }
    }
    return operands;
  }

  void addLayer(const Node& layer) {
    const bool quantized = isQuantized(layer) || takesIntegers(layer);
    if (ops::has(&layer, OpDef::ShapeOnly) || layer.outputs().empty() ||
        !std::ranges::all_of(layer.outputs(), [](const Value* y) { return hasArray(*y); }))
      return;
    const bool isAlias = ops::has(&layer, OpDef::Alias) ||
                         (sizes_.isOfIntegers() && ops::marksRounding(&layer)) ||
                         (quantized && endsItsProducer(layer));
    if (isAlias && arrays_.contains(layer.input(0))) {
      const Array x = arrays_[layer.input(0)];
      arrays_[layer.output()] = x;
      return;
    }
    Arrays data;
    for (const Value* value : GraphNode::of(layer).reads()) {
      if (const Array x = read(value, quantized)) data.push_back(x);
    }
    if (data.empty() || product(layer.output()->type().dims()) == 0) return;
    const double macs = macsOf(GraphNode::of(layer)).value_or(0);
    Arrays results = macs > 0 ? Arrays{addProduct(layer, data, macs)}
                     : quantized && !ops::holds(layer, OpDef::Picks) && !ops::isVisionLayer(layer)
                         ? Arrays{addIntegerForm(layer, data)}
                         : lowered(layer, quantized);
    if (results.empty()) results = {addOpaque(kernels::Unary(), layer, data, quantized)};
    for (size_t i = 0; i < std::min(results.size(), layer.outputs().size()); ++i) {
      if (results[i] && !results[i].isConstant()) arrays_[layer.output(i)] = results[i];
    }
  }

  /// A part of some integers is taken before they are converted, and boxes are found in them.
  bool takesIntegers(const Node& layer) const {
    const auto x = arrays_.find(layer.input(0));
    return x != arrays_.end() && x->second.dtype() != x->first->type().dtype &&
           (ops::isVisionLayer(layer) ||
            (ops::has(&layer, OpDef::Moves) && ops::movedOperands(layer) == 1));
  }

  /// A Relu or a Clip becomes the bounds of the integer layer before it.
  bool endsItsProducer(const Node& layer) const {
    const Value* x = layer.input(0);
    return sizes_.tableBytesOf(layer) == 0 && x->hasOneUse() && x->producer() &&
           !ops::holds(*x->producer(), OpDef::Picks) && isQuantized(*x->producer());
  }

  /// The operator's own steps; none if it has no kernel for these operands.
  Arrays lowered(const Node& layer, bool quantized) {
    const auto* lowering = layer.op() ? layer.op()->run.target<ops::Lowered>() : nullptr;
    if (!lowering) return {};
    const size_t steps = build_.steps().size();
    try {
      const bool isMoved = !ops::isVisionLayer(layer);
      OpCall call = callOf(layer);
      Arrays operands;
      for (Operand& operand : call.operands) {
        const Value* value = layer.input(operands.size());
        Array x = read(value, quantized);
        if (value && !x) {
          operand.value = constantOf(value);
          if (!operand.value) return {};
          if (ops::roleOf(layer, operands.size()) != OperandSpec::Parameter)
            operand.value = operand.value.as(dtypeOf(*value, quantized));
          x = Array::of(operand.value);
        }
        if (x && isMoved) operand.type = x.type();
        operands.push_back(x);
      }
      Types types;
      for (const Value* y : layer.outputs())
        types.push_back(TensorType::of(dtypeOf(*y, quantized && isMoved), y->type().dims()));
      return lowering->lower({build_, call, operands, types});
    } catch (const Error&) {
      build_.steps().resize(steps);
      converted_.clear();
      return {};
    }
  }

  Array addOpaque(plan::Work work, const Node& layer, const Arrays& data, bool quantized) {
    const TensorType& y = layer.output()->type();
    return addStep(std::move(work), data, dtypeOf(*layer.output(), quantized), y.dims(),
                   y.rank() == data[0].rank() ? data[0].order() : plan::rowMajor(y.rank()));
  }

  Array addIntegerForm(const Node& layer, const Arrays& data) {
    const Array& x = data[0];
    if (ops::has(&layer, OpDef::Slides)) {
      const Ints& kernel = layer.attrs().ints("kernel_shape");
      return addProduct(
          layer, data,
          static_cast<double>(product(kernel) * product(layer.output()->type().dims())));
    }
    if (x.size() > product(layer.output()->type().dims()))
      return addOpaque(kernels::Total(), layer, {build_.dense(x, plan::channelsLast(x.rank()))},
                       true);
    const kernels::Type type = plan::kernelType(integerType());
    if (data.size() == 1)
      return addOpaque(kernels::Lookup{type, type}, layer, {build_.dense(x, x.order())}, true);
    using kernels::Combine;
    return addOpaque(Combine{type, ops::has(&layer, OpDef::Sums) ? Combine::Add : Combine::Mul},
                     layer, data, true);
  }

  /// To pack its weights would take long, and change nothing.
  Array addProduct(const Node& layer, Arrays data, double macs) {
    const bool quantized = isQuantized(layer);
    const auto form = ops::linearFormOf(layer);
    const Ints shape = layer.output()->type().dims();
    const auto rank = std::ssize(shape);
    const bool isImage =
        rank > 2 && (ops::has(&layer, OpDef::Slides) || (form && form->kind != LinearForm::Dense));
    if (isImage) data[0] = build_.dense(data[0], plan::channelsLast(data[0].rank()));
    const int64_t channels = rank == 0 ? 1 : shape[isImage ? 1 : rank - 1];
    const int64_t groups = form ? form->groups : isImage ? channels : 1;
    const bool isDepthwise = groups > 1 && groups == channels;
    kernels::Axes axes{};
    axes[2].kernel = std::llround(macs / static_cast<double>(product(shape)));
    const int64_t outputs = std::max(channels / groups, std::min(channels, kernels::kPanel));
    plan::Work work = kernels::Conv{
        .type = kernels::Type::Float32, .inputs = 1, .outputs = outputs, .axes = axes};
    if (isDepthwise) work = kernels::Slide{.operation = kernels::Slide::Depthwise, .axes = axes};
    if (quantized || ops::isIntegerLayer(layer)) {
      using kernels::IntegerConv;
      work = IntegerConv{.method = isDepthwise                      ? IntegerConv::Depthwise
                                   : data[0].dtype() == DType::Int8 ? IntegerConv::Bytes
                                                                    : IntegerConv::Wide,
                         .inputs = 1,
                         .outputs = outputs,
                         .axes = axes};
    }
    return addStep(std::move(work), std::move(data), dtypeOf(*layer.output(), quantized), shape,
                   isImage ? plan::channelsLast(rank) : plan::rowMajor(rank));
  }

  const Target& target_;
  const quant::SizeModel& sizes_;
  Builder build_{{.onCpu = true}};
  std::unordered_map<const Value*, Array> arrays_;
  /// Those that are needed both in floats and in integers.
  std::unordered_map<const Value*, Array> converted_;
  std::set<std::shared_ptr<plan::Buffer>> forJobs_;
};

}  // namespace

plan::Circuit::Call callFor(const Claim& claim, size_t tile, const Target& target) {
  const Unit& unit = *claim.unit;
  const Tile& own = claim.tiles[tile];
  return {.unit = unit.name,
          .function = unit.driver(),
          .channelsLast = unit.channelsLast,
          .strided = unit.strided,
          .alignment = target.alignment,
          .depth = unit.depth(),
          .freesCpu = unit.queue > 0,
          .origin = {own[kImages].first, own[kChannels].first, own[kRows].first},
          .isTile = claim.tiles.size() > 1,
          .keepsWeights = keepsWeights(unit, claim.tiles, tile)};
}

Sketch sketchOf(const Graph& graph, const std::vector<Task>& tasks, const Target& target,
                const quant::SizeModel& sizes) {
  return Sketcher(target, sizes).run(graph, tasks);
}

}  // namespace ceras::schedule
