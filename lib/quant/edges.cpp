#include "quant/edges.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/filters.hpp"
#include "eval/evaluator.hpp"
#include "ops/common.hpp"
#include "ops/window.hpp"

namespace ceras::quant {
namespace {

using analysis::Filters;

/// With 8 bits, an ordinary tensor stays well below both: 26 dB, for which two float operations on
/// it are worth while, and 23 dB, for which whole layers are.
constexpr double kWorthLevelling = 2.5e-3;
constexpr double kWorthFloats = 5e-3;
/// One result among many must keep 15 dB.
constexpr double kWorstChannel = 0.03;
/// Levelling has to win at least two bits.
constexpr double kLeastGain = 16;

/// (x - centre) * factor, for each channel.
struct Levelling {
  /// A channel that is always the same has nothing to lose, and gets the least factor.
  Levelling(const Profile& profile, bool shifts) {
    for (const ChannelProfile& c : profile) {
      centres.push_back(shifts ? static_cast<float>(std::midpoint(c.low, c.high)) : 0);
      const double reach = std::max(c.high - centres.back(), centres.back() - c.low);
      factors.push_back(reach > 0 ? static_cast<float>(1 / reach) : INFINITY);
    }
    const double least = std::ranges::min(factors);
    for (size_t c = 0; c < profile.size(); ++c) {
      if (!std::isfinite(factors[c])) factors[c] = std::isfinite(least) ? least : 1;
      ChannelProfile level = profile[c];
      level.low -= centres[c];
      level.high -= centres[c];
      level.scale(factors[c]);
      grid.add(level);
    }
  }

  static Patch::Ref add(Patch& patch, const char* type, Patch::Ref x,
                        const std::vector<double>& numbers, const Value& like) {
    Ints shape(like.type().rank() - 1, 1);
    shape[0] = std::ssize(numbers);
    return patch.add(type, {x, patch.constant(Tensor::of(shape, numbers).as(like.type().dtype))},
                     {}, fmt::format("{}/{}", like.name(), type));
  }

  std::vector<double> centres;
  std::vector<double> factors;
  SharedGrid grid;
};

/// Whether axis 1 of its input and result are what it sums over and gives, in float32.
bool hasChannels(const LayerGroup& group) {
  if (group.kind != LayerGroup::Product || group.linear != group.first().output()) return false;
  const TensorType& x = group.inputs[0]->type();
  return x.dtype == DType::Float32 && x.dim(1).known() &&
         (x.rank() == 2 || ops::linearFormOf(group.first())->kind != LinearForm::Dense);
}

/// A shift would change what it pads with.
bool takesShiftedInput(const Node& layer) {
  const LinearForm form = ops::linearFormOf(layer).value();
  const auto window = form.kind == LinearForm::Conv ? ops::Window::of(layer) : std::nullopt;
  return form.takesBias && (form.kind == LinearForm::Dense || (window && !window->padded()));
}

Patch::Ref addWith(Patch& patch, const GraphNode& layer, Patch::Ref x, const Filters& filters) {
  const std::optional<Tensors> constants = filters.operandsFor(layer);
  if (!constants) fail("{}: its weights hold NaN or an infinity", layer.describe());
  return analysis::addWithConstants(patch, layer, {x}, *constants, 1, layer.name())[0];
}

Patch levelledInput(const GraphNode& layer, const Levelling& level) {
  Filters filters = Filters::of(layer);
  for (int64_t row = 0; row < filters.outputs; ++row) {
    for (int64_t column = 0; column < filters.width(); ++column) {
      float& w = filters.rows[row * filters.width() + column];
      const int64_t c = filters.inputOf(row, column);
      filters.bias[row] += w * level.centres[c];
      w = static_cast<float>(w / level.factors[c]);
    }
  }
  Patch patch;
  const Value& x = *layer.input(0);
  const Patch::Ref centred =
      takesShiftedInput(layer) ? Levelling::add(patch, "Sub", &x, level.centres, x) : &x;
  return patch.replace(
      layer.output(),
      addWith(patch, layer, Levelling::add(patch, "Mul", centred, level.factors, x), filters));
}

Patch levelledOutput(const GraphNode& layer, const Levelling& level) {
  Filters filters = Filters::of(layer);
  for (int64_t row = 0; row < filters.outputs; ++row) {
    filters.bias[row] = (filters.bias[row] - level.centres[row]) * level.factors[row];
    for (float& w : std::span(filters.rows).subspan(row * filters.width(), filters.width()))
      w = static_cast<float>(w * level.factors[row]);
  }
  Patch patch;
  const Value& y = *layer.output();
  const Patch::Ref scaled = Levelling::add(
      patch, "Div", addWith(patch, layer, layer.input(0), filters), level.factors, y);
  return patch.replace(&y, Levelling::add(patch, "Add", scaled, level.centres, y));
}

class Edges {
 public:
  Edges(Rewriter& rewriter, const Survey& survey, const Arithmetic& arithmetic,
        const Profiles& profiles)
      : rewriter_(rewriter), survey_(survey), arithmetic_(arithmetic), profiles_(profiles) {
    for (const LayerGroup& group : survey.groups) {
      for (const Value* x : group.inputs) readers_[x].push_back(&group);
      for (const Value* y : group.outputs) writers_[y] = &group;
    }
  }

  FloatReasons run(const std::string& pass) {
    keepFrontInFloat();
    keepPadsInFloat();
    keepBackInFloat();
    const auto hasIntegerWeights = [&](const LayerGroup& group) {
      return group.kind == LayerGroup::Product && isInteger(&group);
    };
    // A model that is all edge is measured as it is.
    if (std::ranges::none_of(survey_.groups, hasIntegerWeights)) floats_.clear();
    std::vector<PlannedPatch> inputs;
    std::vector<PlannedPatch> outputs;
    for (const LayerGroup& group : survey_.groups) {
      if (!hasIntegerWeights(group) || !hasChannels(group)) continue;
      levelOutput(group, outputs);
      levelInput(group, inputs);
    }
    rewriter_.commit(pass, "level-outputs", outputs);
    for (PlannedPatch& patch : inputs) patch.root = &layerOf(patch.root);
    rewriter_.commit(pass, "level-inputs", inputs);
    return std::move(floats_);
  }

 private:
  /// Narrower activations are noisier everywhere, which is no fault of an edge.
  double harmOf(const SharedGrid& grid) const {
    return grid.harm(arithmetic_, std::max<int64_t>(arithmetic_.activationBits, 8));
  }
  /// Integers that were cast to floats lose nothing.
  double harmAt(const Value* value) const {
    if (!profiles_.contains(value) || (isEntry(value) && value->producer())) return 0;
    return harmOf(sharedGridOf(profiles_.at(value)));
  }
  bool isInteger(const LayerGroup* group) const { return !floats_.contains(&group->first()); }
  void keep(const LayerGroup& group, const std::string& reason) {
    for (const GraphNode* layer : group.layers) floats_.emplace(layer, reason);
  }
  const GraphNode& layerOf(const Node* old) const {
    return GraphNode::of(*(successors_.contains(old) ? successors_.at(old) : old));
  }

  /// A layer with one weight for each channel is a normalization already.
  bool canLevel(const LayerGroup& reader, double enough) const {
    if (!hasChannels(reader) || Filters::of(reader.first()).width() == 1) return false;
    const Profile& profile = profiles_.at(reader.inputs[0]);
    return harmOf(Levelling(profile, takesShiftedInput(reader.first())).grid) < enough;
  }

  /// What comes before the first activation, and behind no more weights than a spectrum and its
  /// filter bank have.
  Values frontValues() const {
    constexpr int kMostWeights = 2;
    std::unordered_map<const Value*, int> depths;
    Values front(rewriter_.model().graph.inputs().begin(), rewriter_.model().graph.inputs().end());
    for (const GraphNode& node : rewriter_.model().graph.nodes()) {
      int depth = 0;
      for (const Value* x : node.reads()) depth = std::max(depth, depths[x]);
      depth += ops::linearFormOf(node) ? 1 : 0;
      for (const Value* y : node.outputs()) {
        const bool activates = writers_.contains(y) && writers_.at(y)->function;
        depths[y] = activates ? kMostWeights + 1 : depth;
        if (depths[y] <= kMostWeights) front.push_back(y);
      }
    }
    return front;
  }

  void keepFrontInFloat() {
    const auto isActivation = [](const LayerGroup* group) {
      return group->kind >= LayerGroup::Clamp && group->function;
    };
    const std::string reason =
        "one scale cannot hold what it reads, so the integers begin after it";
    Values late;
    for (const Value* x : frontValues()) {
      if (!(harmAt(x) > kWorthFloats) || !readers_.contains(x) || !early_.contains(x) ||
          std::ranges::any_of(readers_[x], isActivation))
        continue;
      late.push_back(x);
      for (const LayerGroup* reader : readers_[x]) {
        if (!canLevel(*reader, kWorthFloats)) keep(*reader, reason);
      }
    }
    for (const GraphNode* node : executionOrder(late, {})) {
      if (writers_.contains(node->output())) keep(*writers_[node->output()], reason);
    }
  }

  void keepPadsInFloat() {
    for (const LayerGroup& group : survey_.groups) {
      const double harm = harmAt(group.outputs[0]);
      if (ops::fillerIndexOf(group.first()) && harm > kWorthLevelling &&
          harm > kLeastGain * harmAt(group.inputs[0]))
        keep(group, "one scale cannot hold both its data and what it pads with");
    }
  }

  void keepBackInFloat() {
    const std::string reason =
        "one scale cannot hold what it reads or gives, so the integers end before it";
    for (const LayerGroup& group : survey_.groups) {
      if (group.kind == LayerGroup::Product || early_.contains(group.outputs[0])) continue;
      const auto isTooWide = [&](const Value* value) { return harmAt(value) > kWorthFloats; };
      if (std::ranges::any_of(group.outputs, isTooWide) ||
          std::ranges::any_of(group.inputs, isTooWide))
        keep(group, reason);
    }
  }

  void levelInput(const LayerGroup& group, std::vector<PlannedPatch>& patches) {
    const Value* x = group.inputs[0];
    if ((writers_.contains(x) && isInteger(writers_[x])) || !(harmAt(x) > kWorthLevelling) ||
        !canLevel(group,
                  std::max(harmAt(x) / kLeastGain, harmAt(x) > kWorthFloats ? kWorthFloats : 0)))
      return;
    const Node* layer = &group.first();
    const Levelling level(profiles_.at(x), takesShiftedInput(*layer));
    patches.push_back({layer, [this, layer, level] { return levelledInput(layerOf(layer), level); },
                       [this, layer](const Value& y) {
                         const Value* own = layerOf(layer).input(0);
                         for (const Value* step = y.producer()->input(0); step != own;
                              step = step->producer()->input(0))
                           floats_[step->producer()] =
                               "it brings inputs of unlike ranges to one, before they are rounded";
                       }});
  }

  bool paysToLevel(const Profile& result, const Levelling& level) const {
    SharedGrid grid = sharedGridOf(result);
    if (harmOf(grid) > std::max(kWorthLevelling, kLeastGain * harmOf(level.grid))) return true;
    grid.gain = std::ranges::max(result, {}, &ChannelProfile::gain).gain *
                static_cast<double>(result.size());
    return harmOf(grid) > std::max(kWorstChannel, kLeastGain * harmOf(level.grid));
  }

  void levelOutput(const LayerGroup& group, std::vector<PlannedPatch>& patches) {
    const Value* y = group.outputs[0];
    const auto& readers = readers_[y];
    const bool clamps = group.function.has_value();
    if (early_.contains(y) || std::ranges::any_of(readers, [&](auto* r) { return isInteger(r); }))
      return;
    const Node* layer = &group.first();
    const Levelling level(profiles_.at(y), ops::linearFormOf(*layer)->takesBias);
    if (!paysToLevel(profiles_.at(y), level)) return;
    const std::string reason = "it gives outputs of unlike ranges, or far from 0, their sizes back";
    for (const GraphNode* clamp : std::span(group.layers).subspan(clamps ? 1 : group.layers.size()))
      floats_[clamp] = reason;
    patches.push_back({layer,
                       [layer, level] { return levelledOutput(GraphNode::of(*layer), level); },
                       [this, layer, level, reason](const Value& sum) {
                         const Node* division = sum.producer()->input(0)->producer();
                         floats_[sum.producer()] = floats_[division] = reason;
                         const Value& levelled = *division->input(0);
                         successors_[layer] = levelled.producer();
                         std::vector<double> shifts;
                         shifts.reserve(level.centres.size());
                         for (size_t c = 0; c < level.centres.size(); ++c)
                           shifts.push_back(-level.centres[c] * level.factors[c]);
                         Lineage& lineage = *rewriter_.lineage();
                         lineage.select(levelled, Lineage::counterpartOf(layer->output()),
                                        ops::indexRange(std::ssize(shifts)));
                         lineage.restate(levelled, level.factors, shifts);
                       }});
  }

  /// The values that a layer with weights depends on.
  std::unordered_set<const Value*> earlyValues() const {
    Values inputs;
    for (const LayerGroup& group : survey_.groups) {
      if (group.kind == LayerGroup::Product) inputs.push_back(group.inputs[0]);
    }
    std::unordered_set<const Value*> early(inputs.begin(), inputs.end());
    for (const GraphNode* node : executionOrder(inputs, {}))
      early.insert(node->reads().begin(), node->reads().end());
    return early;
  }

  Rewriter& rewriter_;
  const Survey& survey_;
  const Arithmetic& arithmetic_;
  const Profiles& profiles_;
  std::unordered_set<const Value*> early_ = earlyValues();
  std::unordered_map<const Value*, std::vector<const LayerGroup*>> readers_;
  std::unordered_map<const Value*, const LayerGroup*> writers_;
  /// The layers that have taken the place of those whose outputs were levelled.
  std::unordered_map<const Node*, const Node*> successors_;
  FloatReasons floats_;
};

}  // namespace

FloatReasons moveEdges(Rewriter& rewriter, const Survey& survey, const Arithmetic& arithmetic,
                       const Profiles& profiles, const std::string& pass) {
  return Edges(rewriter, survey, arithmetic, profiles).run(pass);
}

}  // namespace ceras::quant
