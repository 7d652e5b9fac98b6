#include "schedule/chain.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "ops/window.hpp"

namespace ceras::schedule {
namespace {

/// A dynamic batch counts as 1. Nothing if another size is not known.
std::optional<Ints> sizesOf(const Value& value) {
  TensorType type = value.type();
  if (type.rank() > 0 && !type.dim(0).known()) type.shape->front() = 1;
  return type.isStatic() ? std::optional(type.dims()) : std::nullopt;
}

Tile wholeOf(const Value& value) {
  Tile tile;
  for (int side = 0; side < 3 && side < value.type().rank(); ++side)
    tile[side].count = std::max<int64_t>(value.type().dim(side).value(), 1);
  return tile;
}

/// Whether a layer with no window and no weights can work on parts of its tensors: it works on each
/// position by itself or pools whole planes, and no operand or attribute names a size.
bool worksOnParts(const Node& layer, const AxisRoutes& routes) {
  if (ops::has(&layer, OpDef::Elementwise)) return true;
  if (!layer.op() || layer.domain() == kCustomDomain || ops::has(&layer, OpDef::Moves) ||
      ops::linearFormOf(layer))
    return false;
  for (size_t i = 0; i < layer.inputs().size(); ++i) {
    if (layer.input(i) && layer.input(i)->type().dtype == DType::Int64) return false;
  }
  const TensorType& y = layer.output()->type();
  for (int64_t axis = 0; axis < y.rank(); ++axis) {
    const bool pooled = axis >= kRows && y.dim(axis).is(1);
    if (!pooled && std::ranges::count(routes, axis, &AxisRoute::resultAxis) == 0) return false;
  }
  return true;
}

}  // namespace

const Node* soleReader(const Node& layer) {
  return layer.outputs().size() == 1 && layer.output()->hasOneUse() ? layer.output()->uses()[0].node
                                                                    : nullptr;
}

Tile Chain::Stage::inputOf(const Tile& result) const {
  Tile part = in;
  part[kImages] = result[kImages];
  if (result[kChannels] != out[kChannels] && groups > 1) {
    const int64_t reads = in[kChannels].count / groups;
    const int64_t writes = out[kChannels].count / groups;
    part[kChannels] = {result[kChannels].first / writes * reads,
                       result[kChannels].count / writes * reads};
  }
  if (result[kRows] == out[kRows]) return part;
  part[kRows] = result[kRows];
  if (!rows) return part;
  const int64_t top = result[kRows].first * rows->stride - rows->padBegin;
  const int64_t end =
      top + (result[kRows].count - 1) * rows->stride + (rows->kernel - 1) * rows->dilation + 1;
  part[kRows] = {std::max<int64_t>(top, 0), std::min(end, rows->in) - std::max<int64_t>(top, 0)};
  return part;
}

std::array<int64_t, 2> Chain::Stage::padsOf(const Span& result) const {
  const kernels::Axis& axis = rows.value();
  if (result == out[kRows]) return {axis.padBegin, axis.padEnd};
  const int64_t top = result.first * axis.stride - axis.padBegin;
  const int64_t end =
      top + (result.count - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
  return {std::max<int64_t>(-top, 0), std::clamp<int64_t>(end - axis.in, 0, axis.padEnd)};
}

Chain::Chain(const Layers& layers, const quant::SizeModel& sizes,
             const std::optional<Channels>& padded)
    : sizes_(&sizes) {
  for (const Node* layer : layers) add(*layer, {layer->inputs().begin(), layer->inputs().end()});
  for (Stage& stage : stages_) {
    if (static_) describe(stage);
    measure(stage);
  }
  const Node& end = *stages_.back().layer;
  for (const Value* result : static_ ? end.outputs() : std::span<const Value* const>()) {
    const int64_t count = product(sizesOf(*result).value());
    resultCount_ += count;
    resultBytes_ += sizes_->elementBytes(*result) * count;
  }
  for (const Span& span : whole()) {
    resultCount_ /= span.count;
    resultBytes_ /= span.count;
  }
  if (static_ && padded) widen(*padded);
  for (const Side side : {kImages, kChannels, kRows}) {
    const int64_t size = whole()[side].count;
    if (!static_ || !cuts_[side] || size % grains_[side] != 0) grains_[side] = size;
  }
}

/// A fused layer is the layers of its body.
void Chain::add(const Node& layer, const Values& operands) {
  if (const Graph* body = GraphNode::of(layer).body.get(); body && !body->nodes().empty()) {
    for (const GraphNode& inner : body->nodes()) {
      Values outer(inner.inputs().begin(), inner.inputs().end());
      for (const Value*& value : outer) {
        const auto input = std::find(body->inputs().begin(), body->inputs().end(), value);
        if (input != body->inputs().end()) value = operands.at(input - body->inputs().begin());
        const bool branches =
            value && value->producer() && input == body->inputs().end() && value != last_;
        if (branches) cuts_ = {};
      }
      add(inner, outer);
    }
  } else {
    Stage stage{&layer};
    for (const Value* value : operands) {
      stage.operands.push_back({value, value && value == last_});
      static_ = static_ && (!value || sizesOf(*value));
    }
    for (const Value* result : layer.outputs()) static_ = static_ && sizesOf(*result);
    if (static_ && !operands.empty() && operands[0]) stage.in = wholeOf(*operands[0]);
    if (static_ && !layer.outputs().empty()) stage.out = wholeOf(*layer.output());
    stage.macs = ceras::macsOf(GraphNode::of(layer)).value_or(0);
    stages_.push_back(std::move(stage));
  }
  if (layer.outputs().size() != 1) cuts_ = {};
  last_ = layer.outputs().empty() ? nullptr : layer.output();
}

void Chain::describe(Stage& stage) {
  const Node& layer = *stage.layer;
  const int64_t rank = layer.outputs().empty() ? 0 : layer.output()->type().rank();
  const auto linear = analysis::LinearLayer::of(&layer);
  const auto window = ops::has(&layer, OpDef::Slides) ? ops::Window::of(layer) : std::nullopt;
  const bool dense = rank == 2 && linear && linear->takesRows();
  const AxisRoutes routes = ops::routesOf(layer);
  if (!window && !dense && (ops::has(&layer, OpDef::Slides) || !worksOnParts(layer, routes))) {
    cuts_ = {};
    return;
  }
  stage.groups = stage.out[kChannels].count;
  const bool broadcasts = layer.input(1) && ops::roleOf(layer, 1) == OperandSpec::Data;
  if (broadcasts) stage.in = stage.out;
  for (const AxisRoute& route : routes) {
    if (route.resultAxis <= kRows && route.operand < stage.operands.size())
      stage.operands[route.operand].axes[route.resultAxis] = static_cast<int>(route.axis);
  }
  if (window || dense) stage.operands[0].axes = {0, 1, window ? 2 : -1};
  for (Operand& operand : stage.operands) {
    operand.isInput = &operand == stage.operands.data();
    // The stage before would have to be computed whole for each tile.
    if (operand.chained && wholeOf(*operand.value) != stage.in) cuts_ = {};
    if (operand.chained && !operand.isInput && !broadcasts) cuts_ = {};
  }
  if (window) {
    stage.rows =
        kernels::Axis{stage.in[kRows].count,       stage.out[kRows].count, window->kernel[0],
                      window->strides[0],          window->dilations[0],   window->pads[0],
                      window->pads[window->rank()]};
    if (std::max(stage.rows->padBegin, stage.rows->padEnd) >= window->extent(0))
      cuts_[kRows] = false;
  } else if (std::ranges::count(routes, kRows, &AxisRoute::resultAxis) == 0) {
    cuts_[kRows] = false;
  }
  if (!linear) return;
  describeProduct(stage, *linear);
  if (stage.groups > 1)
    grains_[kChannels] = std::lcm(grains_[kChannels], stage.out[kChannels].count / stage.groups);
  if (stage.groups > 1 && &stage != stages_.data() && stage.in[kChannels] != stage.out[kChannels])
    cuts_[kChannels] = false;
}

void Chain::describeProduct(Stage& stage, const analysis::LinearLayer& layer) const {
  stage.groups = layer.groups;
  stage.operands[1].axes = {-1, layer.weightIsByOutput ? 0 : 1, -1};
  const Ints lists = sizes_->listBytesOf(*layer.node);
  if (!lists.empty()) stage.operands.resize(2 + lists.size());
  for (size_t i = 2; i < stage.operands.size(); ++i) {
    if (!layer.isDense() || !lists.empty()) stage.operands[i].axes = {-1, 0, -1};
    if (!lists.empty()) stage.operands[i].bytes = lists[i - 2];
  }
}

void Chain::measure(Stage& stage) const {
  if (!static_) return;
  if (const std::optional<int64_t> table = sizes_->tableBytesOf(*stage.layer)) {
    stage.operands.resize(1);
    if (*table > 0) stage.operands.push_back({.bytes = *table});
  }
  for (Operand& operand : stage.operands) {
    // A constant that is cut as an image is, is loaded as one.
    operand.isWeight = !operand.value || (isComputable(operand.value) &&
                                          operand.axes[kImages] < 0 && operand.axes[kRows] < 0);
    if (!operand.value || operand.chained || operand.bytes > 0) continue;
    Ints rest = sizesOf(*operand.value).value();
    for (const int axis : operand.axes) {
      if (axis >= 0) rest[axis] = 1;
    }
    const bool isWeight =
        stage.layer->op() && stage.layer->op()->macsPerElement && !operand.isInput;
    operand.bytes =
        (isWeight ? sizes_->weightBytes(*operand.value) : sizes_->elementBytes(*operand.value)) *
        product(rest);
  }
}

void Chain::widen(Channels padded) {
  Stage& first = stages_[0];
  const Channels own{first.in[kChannels].count, first.out[kChannels].count};
  if (first.groups > 1)
    first.groups = padded.out;
  else
    first.operands[1].bytes = first.operands[1].bytes / own.in * padded.in;
  first.macs *= static_cast<double>(padded.out * (first.groups > 1 ? own.in : padded.in)) /
                static_cast<double>(own.out * own.in);
  first.in[kChannels].count = padded.in;
  first.out[kChannels].count = padded.out;
  // The zeros pass through each stage that keeps its channels apart.
  for (Stage& stage : std::span(stages_).subspan(1)) {
    if (stage.groups != own.out || stage.out[kChannels].count != own.out) break;
    stage.groups = stage.in[kChannels].count = stage.out[kChannels].count = padded.out;
  }
}

std::vector<Tile> Chain::partsOf(const Tile& tile) const {
  std::vector<Tile> parts(stages_.size(), tile);
  for (size_t i = stages_.size() - 1; i > 0; --i)
    parts[i - 1] = tile == whole() ? stages_[i - 1].out : stages_[i].inputOf(parts[i]);
  return parts;
}

JobLoad Chain::loadOf(Tile tile) const {
  const bool all = tile == whole();
  const int64_t results = tile[kImages].count * tile[kChannels].count * tile[kRows].count;
  JobLoad load{.resultBytes = resultBytes_ * results,
               .results = static_cast<double>(resultCount_ * results)};
  for (auto stage = stages_.rbegin(); stage != stages_.rend(); ++stage) {
    if (all) tile = stage->out;
    const Tile in = all ? stage->in : stage->inputOf(tile);
    for (const Operand& operand : stage->operands) {
      int64_t own = operand.bytes;
      for (int side = 0; side < 3; ++side)
        own *= operand.axes[side] < 0 ? 1 : (operand.isInput ? in : tile)[side].count;
      (operand.isWeight ? load.weightBytes : load.inputBytes) += own;
    }
    double macs = stage->macs;
    for (int side = 0; side < 3; ++side)
      macs = macs / static_cast<double>(stage->out[side].count) *
             static_cast<double>(tile[side].count);
    load.macs += macs;
    tile = in;
  }
  return load;
}

Ints Chain::signature() const {
  Ints numbers{resultBytes_, resultCount_, grains_[0], grains_[1], grains_[2]};
  for (const Stage& stage : stages_) {
    for (int side = 0; side < 3; ++side)
      numbers.insert(numbers.end(), {stage.in[side].count, stage.out[side].count});
    const kernels::Axis rows = stage.rows.value_or(kernels::Axis{.kernel = 0});
    numbers.insert(numbers.end(),
                   {stage.groups, std::llround(stage.macs), rows.kernel, rows.stride, rows.dilation,
                    rows.padBegin, rows.padEnd, std::ssize(stage.operands)});
    for (const Operand& operand : stage.operands)
      numbers.insert(numbers.end(),
                     {operand.bytes, operand.isInput ? 1 : 0, operand.isWeight ? 1 : 0,
                      operand.axes[0], operand.axes[1], operand.axes[2]});
  }
  return numbers;
}

}  // namespace ceras::schedule
