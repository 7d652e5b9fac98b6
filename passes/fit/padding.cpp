// More channels than a layer has, so that a unit takes it.
//
// A padded layer is followed by a selection of its real channels. The selection sinks through the
// layers that keep channels apart, and ends in the weights of the next Conv, which are 0 for the
// others. So each step is an exact rewrite by itself, and is checked as one. Whatever is carried
// through stays finite.
#include <algorithm>
#include <numeric>

#include "analysis/channels.hpp"
#include "analysis/linear.hpp"
#include "eval/evaluator.hpp"
#include "fit/rules.hpp"
#include "ops/common.hpp"

namespace ceras::fit {
namespace {

/// A value as some channels of one that may be wider.
struct Selection {
  Patch::Ref source;
  int64_t width;
  Ints channels;

  bool selects() const { return width > std::ssize(channels); }
  bool isPrefix() const { return channels.back() + 1 == std::ssize(channels); }
};

class Padder {
 public:
  Padder(const Model& model, const Target& target, const Outlook& outlook) {
    for (const Placement::Layer& layer : place(model, target, outlook).layers) {
      for (const Unit& unit : target.units) {
        if (unit.name == layer.unit) units_[layer.name] = &unit;
      }
    }
    for (auto node = model.graph.nodes().rbegin(); node != model.graph.nodes().rend(); ++node)
      noteMultiples(*node);
  }

  size_t padded() const { return padded_; }

  Rewrite rewrite(const Node& node) {
    if (!waiting_.contains(node.name()) || isOurs(node)) return NoMatch();
    const auto own = paddableChannels(node);
    return own ? widenProduct(node, *own) : carry(node);
  }

  static bool isOurs(const Node& node) { return GraphNode::of(node).madeBy == &kPadChannels; }

 private:
  /// Passes on to its operands the multiple of channels that the layers after them want.
  void noteMultiples(const Node& node) {
    const auto want = [&](const Value* value, int64_t multiple) {
      int64_t& own = multiples_.try_emplace(value->name(), 1).first->second;
      own = std::lcm(own, multiple);
    };
    if (const auto unit = units_.find(node.name()); paddableChannels(node)) {
      if (unit == units_.end()) return;
      waiting_.insert(node.name());
      return want(node.input(0), unit->second->limit("in_channels").multipleOf);
    }
    const std::vector<size_t> operands = analysis::operandsThatWiden(node);
    if (operands.empty()) return;
    const auto wanted = multiples_.find(node.output()->name());
    if (wanted != multiples_.end() || units_.contains(node.name())) waiting_.insert(node.name());
    if (wanted == multiples_.end()) return;
    const int64_t multiple = wanted->second;
    const bool met = node.output()->type().dim(1).value() % multiple == 0;
    for (const size_t i : operands) want(node.input(i), met ? 1 : multiple);
  }

  static Selection selectionOf(const Value* value) {
    const int64_t count = value->type().dim(1).value();
    const Node* node = value->producer();
    if (!node || !isSelection(*node)) return {value, count, ops::indexRange(count)};
    const bool isPrefix = !analysis::channelLinksOf(*node).empty();
    return {node->input(0), node->input(0)->type().dim(1).value(),
            isPrefix ? ops::indexRange(count) : constantOf(node->input(1)).values<int64_t>()};
  }

  /// One of the layers that finish() adds. No other of ours has fewer channels than it reads.
  static bool isSelection(const Node& node) {
    return isOurs(node) && ops::has(&node, OpDef::Moves) &&
           node.output()->type().dim(1).value() < node.input(0)->type().dim(1).value();
  }

  static Patch finish(Patch& patch, const Node& node, const Selection& y) {
    Patch::Ref result = y.source;
    if (y.selects() && y.isPrefix()) {
      result = patch.add(
          "Slice", {y.source},
          {{"axes", Ints{1}}, {"starts", Ints{0}}, {"ends", Ints{std::ssize(y.channels)}}});
    } else if (y.selects()) {
      result = patch.add("Gather", {y.source, patch.constant(Tensor::ofInts(y.channels))},
                         {{"axis", int64_t{1}}});
    }
    return patch.replace(node.output(), result);
  }

  /// The real channels of `value`, with zeros after them.
  static Selection withZeros(Patch& patch, const Value* value, int64_t width) {
    const int64_t count = value->type().dim(1).value();
    Ints pads(2 * value->type().rank());
    pads[value->type().rank() + 1] = width - count;
    return {width == count ? value : patch.add("Pad", {value}, {{"pads", pads}}), width,
            ops::indexRange(count)};
  }

  Rewrite widenProduct(const Node& node, const Channels& own) {
    const Unit& unit = *units_.at(node.name());
    const bool depthwise = ops::linearFormOf(node)->groups > 1;
    const auto allows = [&](Channels channels) { return unit.objection(node, channels).empty(); };
    Channels wide = unit.padded(own, depthwise).value_or(own);
    if (const auto wanted = multiples_.find(node.output()->name()); wanted != multiples_.end()) {
      const int64_t multiple = std::lcm(wanted->second, unit.limit("out_channels").multipleOf);
      const int64_t out = ceilDiv(wide.out, multiple) * multiple;
      if (!depthwise && allows({wide.in, out})) wide.out = out;
    }
    Patch patch;
    Selection x = selectionOf(node.input(0));
    if (!x.selects() || !allows({x.width, depthwise ? x.width : wide.out}))
      x = withZeros(patch, node.input(0), wide.in);
    Selection y = depthwise ? x : Selection{{}, wide.out, ops::indexRange(own.out)};
    if (!x.selects() && !y.selects()) return NoMatch();

    Patch::Refs operands{x.source, patch.constant(widenWeight(node, x, y), node.input(1)->name())};
    if (const Value* bias = node.input(2))
      operands.push_back(
          patch.constant(scattered(constantOf(bias), {y.width}, y.channels, {0}), bias->name()));
    Attrs attrs = node.attrs();
    if (depthwise) attrs.set("group", y.width);
    y.source = patch.add(node.type(), operands, attrs, node.name());
    ++padded_;
    return finish(patch, node, y);
  }

  static Tensor widenWeight(const Node& node, const Selection& x, const Selection& y) {
    const Tensor weight = constantOf(node.input(1));
    const LinearForm form = ops::linearFormOf(node).value();
    const Selection one{{}, 1, {0}};
    const Selection& outer = form.weightIsByOutput ? y : x;
    const Selection& inner = !form.weightIsByOutput ? y : form.groups > 1 ? one : x;
    const int64_t taps = ops::productOf(weight.shape(), 2, weight.rank());
    Ints shape = weight.shape();
    shape[0] = outer.width;
    shape[1] = inner.width;
    Ints rows = outer.channels;
    for (int64_t& row : rows) row *= inner.width * taps;
    Ints columns;
    for (const int64_t channel : inner.channels) {
      for (int64_t tap = 0; tap < taps; ++tap) columns.push_back(channel * taps + tap);
    }
    return scattered(weight, shape, rows, columns);
  }

  static Rewrite carry(const Node& node) {
    const std::vector<size_t> carried = analysis::operandsThatWiden(node);
    const auto first = std::find_if(carried.begin(), carried.end(), [&](size_t i) {
      return node.input(i)->producer() && isSelection(*node.input(i)->producer());
    });
    if (first == carried.end()) return NoMatch();
    Selection y = selectionOf(node.input(*first));
    const int64_t rank = node.output()->type().rank();
    const bool joins = analysis::stacksChannels(node);
    if (joins) y = {};
    Patch patch;
    Patch::Refs operands(node.inputs().begin(), node.inputs().end());
    for (const size_t i : carried) {
      const Value* value = node.input(i);
      if (isComputable(value)) {
        operands[i] = patch.constant(widenConstant(constantOf(value), rank, y), value->name());
        continue;
      }
      Selection x = selectionOf(value);
      for (size_t c = 0; joins && c < x.channels.size(); ++c)
        y.channels.push_back(y.width + x.channels[c]);
      if (joins) y.width += x.width;
      if (!joins && (x.width != y.width || x.channels != y.channels)) {
        if (!y.isPrefix()) return NoMatch();
        x = withZeros(patch, value, y.width);
      }
      operands[i] = x.source;
    }
    y.source = addLike(patch, node, operands);
    return finish(patch, node, y);
  }

  static Tensor widenConstant(const Tensor& constant, int64_t rank, const Selection& y) {
    Ints shape = constant.shape();
    shape[constant.rank() - rank + 1] = y.width;
    const int64_t inner = constant.size() / std::ssize(y.channels);
    Ints rows = y.channels;
    for (int64_t& row : rows) row *= inner;
    return scattered(constant, shape, rows, ops::indexRange(inner));
  }

  static Patch::Ref addLike(Patch& patch, const Node& node, const Patch::Refs& operands) {
    if (const auto activation = ops::activationOf(node))
      return ops::addActivation(patch, *activation, operands[0], node.name());
    // Only a view that has a shape or axes among its operands can name the channels.
    if (!ops::has(&node, OpDef::View) || !node.input(1))
      return patch.add(node.op()->key(), operands, node.attrs(), node.name());
    Ints shape{0, 0};
    for (const Dim& dim : std::span(*node.output()->type().shape).subspan(2))
      shape.push_back(dim.value());
    return patch.add("Reshape", {operands[0], patch.constant(Tensor::ofInts(shape))}, {},
                     node.name());
  }

  std::unordered_map<std::string, const Unit*> units_;
  /// By the name of a value that a unit's Conv or Gemm depends on.
  std::unordered_map<std::string, int64_t> multiples_;
  /// The layers that take more channels, if those reach them.
  std::set<std::string> waiting_;
  size_t padded_ = 0;
};

}  // namespace

size_t padChannels(Rewriter& rewriter, const Target& target, const Outlook& outlook) {
  const Model& model = rewriter.model();
  std::unordered_map<std::string, std::set<std::string>> origins;
  for (const GraphNode& node : model.graph.nodes())
    origins[node.name()] = node.origins.empty() ? std::set{node.name()} : node.origins;
  Padder padder(model, target, outlook);
  rules::applyRule({.name = kPadChannels,
                    .code = [&](const Node& node, bool) { return padder.rewrite(node); },
                    .isFromLibrary = true,
                    .family = &kPadChannels},
                   rewriter);
  // A layer does not stand for the one whose selection ended in it.
  rewriter.edit({Effect::Nothing}, [&](Model& padded) {
    for (GraphNode& node : padded.graph.nodes()) {
      if (Padder::isOurs(node) && origins.contains(node.name()))
        node.origins = origins[node.name()];
    }
  });
  return padder.padded();
}

}  // namespace ceras::fit
