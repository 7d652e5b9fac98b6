#include "quant/bands.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/filters.hpp"
#include "analysis/reorder.hpp"
#include "analysis/scales.hpp"
#include "ops/common.hpp"
#include "support/checked.hpp"

namespace ceras::quant {
namespace {

using analysis::ChannelOrder;
using analysis::Filters;

/// A layer whose result only a table reads.
struct Candidate {
  const GraphNode* layer;
  const Curve* curve;
  /// Whether all that reads the table can take a factor off.
  bool takesFactors;
  /// The product that the table is a gate of, if any.
  const Value* gated = nullptr;
  /// The table is flat outside of these.
  std::pair<double, double> reach;
  /// What its bands would save if each channel had one.
  double promise = 0;
  /// Where each band begins, and then the number of channels. Empty until they are chosen.
  Ints cuts;

  int64_t channels() const { return curve->input->type().dim(1).value(); }
};

std::pair<double, double> reachOf(const Curve& curve, const SharedGrid& input) {
  constexpr int kPoints = 1024;
  std::vector<float> x;
  for (int i = 0; i <= kPoints; ++i)
    x.push_back(static_cast<float>(std::lerp(input.low, input.high, double{1} * i / kPoints)));
  const std::vector<float> y = curve.at(x, true);
  const auto [least, most] = std::ranges::minmax(y);
  const float nothing = (most - least) / (16 * kPoints);
  size_t first = 0;
  size_t last = kPoints;
  while (first < last && std::abs(y[first + 1] - y.front()) <= nothing) ++first;
  while (first < last && std::abs(y[last - 1] - y.back()) <= nothing) --last;
  return {x[first], x[last]};
}

/// Channels with one grid before the table, and one after it.
struct Band {
  SharedGrid in;
  SharedGrid out;
};

class Planner {
 public:
  Planner(Rewriter& rewriter, const Survey& survey, const Arithmetic& arithmetic,
          Profiles& profiles, const BandWidth& width, const std::string& pass)
      : rewriter_(rewriter),
        arithmetic_(arithmetic),
        profiles_(profiles),
        width_(width),
        pass_(pass) {
    double unavoidable = 0;
    std::map<const Value*, const GraphNode*> layers;
    for (const LayerGroup& group : survey.groups) {
      for (const ChannelProfile& channel :
           group.rounds() ? profiles.at(group.outputs[0]) : Profile())
        unavoidable += sharedGridOf({channel}).harm(arithmetic, arithmetic.activationBits);
      if (group.kind == LayerGroup::Product && group.layers.size() == 1)
        layers[group.outputs[0]] = &group.first();
      if (group.kind == LayerGroup::Table && layers.contains(group.inputs[0]))
        consider(*layers[group.inputs[0]], survey.curves.at(group.outputs[0]));
    }
    // A band is one more job. It has to lower the noise noticeably, and a noise that matters.
    constexpr double kShareOfTheRest = 0.05;
    constexpr double kLeastSaving = 4e-4;
    price_ = std::max(kShareOfTheRest * unavoidable, kLeastSaving);
  }

  /// Those with more than one band. Their channels are in the order of the bands.
  std::vector<Candidate> run() {
    std::erase_if(candidates_, [&](const Candidate& c) { return !(c.promise > price_); });
    std::ranges::stable_sort(candidates_, std::greater(), &Candidate::promise);
    for (Candidate& candidate : candidates_) plan(candidate);
    std::erase_if(candidates_, [](const Candidate& c) { return c.cuts.size() < 3; });
    return std::move(candidates_);
  }

 private:
  void consider(const GraphNode& layer, const Curve& curve) {
    const analysis::LinearLayer linear = analysis::LinearLayer::of(&layer).value();
    Candidate candidate{&layer, &curve};
    const bool isDepthwise =
        linear.groups == candidate.channels() && layer.input(0)->type().dim(1).is(linear.groups);
    if (!curve.isClosed() || candidate.channels() < 2 || (linear.groups > 1 && !isDepthwise) ||
        (linear.isDense() && curve.input->type().rank() != 2) ||
        std::ranges::any_of(curve.layers, [](const Node* part) { return !part->op(); }))
      return;
    // Where a factor passes the function, each channel can have its own.
    if (analysis::ChannelGroups({curve.input}).isFree(curve.input)) return;
    candidate.takesFactors = analysis::ChannelGroups({curve.output}, {curve}).isFree(curve.output);
    if (!candidate.takesFactors &&
        analysis::ChannelGroups({curve.output}, {curve}, analysis::Carrier::Gate)
            .isFree(curve.output)) {
      candidate.takesFactors = true;
      const Node* reader = curve.output->hasOneUse() ? curve.output->uses()[0].node : nullptr;
      if (ops::has(reader, OpDef::Multiplies) && profiles_.contains(reader->output()))
        candidate.gated = reader->output();
    }
    candidate.reach = reachOf(curve, sharedGridOf(profiles_.at(curve.input)));
    Band all;
    for (int64_t c = 0; c < candidate.channels(); ++c) {
      Band alone;
      add(candidate, c, alone);
      add(candidate, c, all);
      candidate.promise -= harmOf(alone);
    }
    candidate.promise += harmOf(all);
    candidates_.push_back(std::move(candidate));
  }

  void add(const Candidate& candidate, int64_t channel, Band& band) const {
    ChannelProfile in = profiles_.at(candidate.curve->input)[channel];
    in.low = std::max(in.low, candidate.reach.first);
    in.high = std::min(in.high, candidate.reach.second);
    band.in.add(in);
    if (!candidate.takesFactors) return;
    ChannelProfile out = profiles_.at(candidate.curve->output)[channel];
    if (candidate.gated && out.high > 0) {
      // A channel whose gate is nearly shut gets few of the product's integers too.
      const ChannelProfile& product = profiles_.at(candidate.gated)[channel];
      out.gain += product.gain * std::pow(product.span() / out.high, 2);
    }
    band.out.add(out);
  }

  double harmOf(const Band& band) const {
    return band.in.harm(arithmetic_, std::min(arithmetic_.tableBits, arithmetic_.activationBits)) +
           band.out.harm(arithmetic_, arithmetic_.activationBits);
  }

  /// The order in which the channels' ranges fall and rise by turns between the cuts that other
  /// layers have made in them, which so stay where they are.
  Ints sortedBetweenCuts(const Candidate& candidate, const ChannelOrder& order) const {
    const int64_t count = candidate.channels();
    std::set<int64_t> cuts{0, count};
    for (const Candidate& other : candidates_) {
      if (std::ranges::count(order.values(), other.curve->input) == 0) continue;
      for (const auto [first, repeat] : order.placesIn(other.curve->input)) {
        for (const int64_t cut : other.cuts)
          cuts.insert(std::clamp<int64_t>((cut - first) / repeat, 0, count));
      }
    }
    std::vector<double> spans;
    for (int64_t c = 0; c < count; ++c) {
      Band alone;
      add(candidate, c, alone);
      spans.push_back(alone.in.high - alone.in.low + alone.out.high - alone.out.low);
    }
    Ints sorted = ops::indexRange(count);
    double sign = -1;
    for (auto cut = cuts.begin(); *cut < count; ++cut, sign = -sign) {
      std::ranges::stable_sort(std::span(sorted).subspan(*cut, *std::next(cut) - *cut), {},
                               [&](int64_t c) { return sign * spans[c]; });
    }
    return sorted;
  }

  /// Infinite if the circuit has no place for it. Channels that only fill it up make it dearer.
  double priceOfBand(const Candidate& candidate, int64_t count) const {
    constexpr double kPaddedPrice = 4;
    const std::optional<int64_t> width =
        width_ && count < candidate.channels()
            ? width_(*candidate.layer, *candidate.curve->layers.back(), count)
            : count;
    if (!width || *width > candidate.channels()) return INFINITY;
    return price_ * (*width > count ? kPaddedPrice : 1);
  }

  /// The cuts for which the harm and the price are least together.
  Ints bestCuts(const Candidate& candidate, const Ints& sorted) const {
    // Wide layers are cut at multiples of a power of two, which bounds the work.
    constexpr uint64_t kMostPlaces = 512;
    const int64_t count = candidate.channels();
    const auto grain = static_cast<int64_t>(std::bit_ceil((count + kMostPlaces - 1) / kMostPlaces));
    std::vector<double> prices(count + 1, NAN);
    std::vector<double> least(count + 1, INFINITY);
    Ints before(count + 1);
    least[0] = 0;
    for (int64_t first = 0; first < count; first += grain) {
      Band band;
      for (int64_t end = first + 1; end <= count; ++end) {
        add(candidate, sorted[end - 1], band);
        if (end % grain != 0 && end < count) continue;
        double& price = prices[end - first];
        if (std::isnan(price)) price = priceOfBand(candidate, end - first);
        const double total = least[first] + harmOf(band) + price;
        if (total < least[end]) std::tie(least[end], before[end]) = std::pair(total, first);
      }
    }
    Ints cuts{count};
    while (cuts.front() > 0) cuts.insert(cuts.begin(), before[cuts.front()]);
    return cuts;
  }

  void plan(Candidate& candidate) {
    const auto order = ChannelOrder::of(rewriter_.model(), candidate.curve->input);
    const Ints sorted =
        order ? sortedBetweenCuts(candidate, *order) : ops::indexRange(candidate.channels());
    candidate.cuts = bestCuts(candidate, sorted);
    if (candidate.cuts.size() < 3 || std::ranges::is_sorted(sorted)) return;
    order->apply(rewriter_, sorted, {Effect::Rounding, pass_, "sort-channels"});
    for (const Value* value : order->values()) {
      if (!profiles_.contains(value)) continue;
      const Profile old = profiles_[value];
      std::ranges::transform(order->orderOf(value, sorted), profiles_[value].begin(),
                             [&](int64_t c) { return old[c]; });
    }
  }

  Rewriter& rewriter_;
  const Arithmetic& arithmetic_;
  Profiles& profiles_;
  const BandWidth& width_;
  const std::string& pass_;
  std::vector<Candidate> candidates_;
  double price_;
};

/// Replaces one candidate by its bands.
class Cutter {
 public:
  Cutter(Candidate candidate, const BandWidth& width) : candidate_(std::move(candidate)) {
    for (size_t i = 0; i + 1 < candidate_.cuts.size(); ++i) {
      const int64_t first = candidate_.cuts[i];
      const int64_t count = candidate_.cuts[i + 1] - first;
      const int64_t wide = width ? width(*candidate_.layer, root(), count).value() : count;
      parts_.push_back({first, count, std::min(first, candidate_.channels() - wide), wide});
    }
  }

  const Node& root() const { return *candidate_.curve->layers.back(); }

  Patch patch() const {
    Patch patch;
    const Filters filters = Filters::of(*candidate_.layer);
    Patch::Refs bands;
    for (const Part& part : parts_) {
      const std::string suffix = fmt::format(", band {}", bands.size() + 1);
      const Patch::Ref y = addTable(patch, addLayer(patch, filters, part, suffix), suffix);
      bands.push_back(part.wide == part.count
                          ? y
                          : addSlice(patch, y, part.first - part.start, part.count,
                                     root().name() + suffix + "/Slice"));
    }
    return patch.replace(root().output(), patch.add("Concat", bands, {{"axis", int64_t{1}}},
                                                    root().name() + ", bands"));
  }

  /// Tells the lineage what the layers and the tables of the bands stand for.
  void explain(const Value& joined, Lineage& lineage) const {
    for (size_t i = 0; i < parts_.size(); ++i) {
      const Part& part = parts_[i];
      const Ints channels = ops::offsets(part.wide, 1, part.start);
      const Value* y = joined.producer()->input(i);
      if (part.wide == part.count)
        lineage.select(*y, Lineage::counterpartOf(root().output()), channels);
      while (!ops::linearFormOf(*y->producer()))
        y = *std::ranges::find_if(y->producer()->inputs(),
                                  [](const Value* x) { return x && !isComputable(x); });
      lineage.select(*y, Lineage::counterpartOf(candidate_.curve->input), channels);
      std::vector<double> own;
      for (const int64_t c : channels) own.push_back(part.holds(c) ? 1 : 0);
      if (part.wide > part.count) lineage.restate(*y, own, {});
    }
  }

  BandedLayer describe() const {
    BandedLayer layer{candidate_.layer->name()};
    for (const Part& part : parts_) layer.channels.push_back(part.count);
    return layer;
  }

 private:
  /// It computes `wide` channels from `start` on, of which those that are not its own are 0.
  struct Part {
    bool holds(int64_t channel) const { return channel >= first && channel < first + count; }

    int64_t first;
    int64_t count;
    int64_t start;
    int64_t wide;
  };

  static Patch::Ref addSlice(Patch& patch, Patch::Ref x, int64_t first, int64_t count,
                             const std::string& name) {
    return patch.add("Slice", {x},
                     {{"axes", Ints{1}}, {"starts", Ints{first}}, {"ends", Ints{first + count}}},
                     name);
  }

  Patch::Ref addLayer(Patch& patch, const Filters& whole, const Part& part,
                      const std::string& suffix) const {
    const GraphNode& layer = *candidate_.layer;
    const bool isDepthwise = whole.groups > 1;
    Filters own{whole.kind, isDepthwise ? part.wide : 1, part.wide, whole.taps, whole.shape};
    own.takesBias = whole.takesBias;
    own.shape[whole.kind == LinearForm::ConvTranspose && !isDepthwise ? 1 : 0] = part.wide;
    for (int64_t c = part.start; c < part.start + part.wide; ++c) {
      for (const float w : std::span(whole.rows).subspan(c * whole.width(), whole.width()))
        own.rows.push_back(part.holds(c) ? w : 0);
      own.bias.push_back(part.holds(c) ? whole.bias[c] : 0);
    }
    const std::optional<Tensors> constants = own.operandsFor(layer);
    if (!constants) fail("{}: its weights hold NaN or an infinity", layer.describe());
    const std::string name = layer.name() + suffix;
    Patch::Refs operands{
        isDepthwise ? addSlice(patch, layer.input(0), part.start, part.wide, name + "/Slice")
                    : layer.input(0)};
    for (const Tensor& constant : *constants) {
      if (constant) operands.push_back(patch.constant(constant));
    }
    Attrs attrs = layer.attrs();
    analysis::dropFactors(attrs);
    if (isDepthwise) attrs.set("group", part.wide);
    return patch.add(layer.op()->key(), operands, attrs, name);
  }

  Patch::Ref addTable(Patch& patch, Patch::Ref x, const std::string& suffix) const {
    std::map<const Value*, Patch::Ref> copies{{candidate_.curve->input, x}};
    for (const GraphNode* layer : candidate_.curve->layers) {
      Patch::Refs operands;
      for (const Value* operand : layer->inputs())
        operands.push_back(copies.contains(operand) ? copies[operand] : operand);
      const bool isLast = layer == &root() && !candidate_.takesFactors;
      x = copies[layer->output()] = patch.add(layer->op()->key(), operands, layer->attrs(),
                                              isLast ? layer->name() + suffix : "");
    }
    if (!candidate_.takesFactors) return x;
    return patch.add("Mul", {x, patch.constant(Tensor::scalar(root().output()->type().dtype, 1))},
                     {}, root().name() + suffix);
  }

  Candidate candidate_;
  std::vector<Part> parts_;
};

}  // namespace

std::vector<BandedLayer> cutIntoBands(Rewriter& rewriter, const Survey& survey,
                                      const Arithmetic& arithmetic, Profiles& profiles,
                                      const BandWidth& width, const std::string& pass) {
  std::vector<BandedLayer> banded;
  std::vector<PlannedPatch> patches;
  for (Candidate& candidate : Planner(rewriter, survey, arithmetic, profiles, width, pass).run()) {
    const Cutter cutter(std::move(candidate), width);
    patches.push_back({&cutter.root(), [cutter] { return cutter.patch(); },
                       [cutter, &banded, &rewriter](const Value& joined) {
                         cutter.explain(joined, *rewriter.lineage());
                         banded.push_back(cutter.describe());
                       }});
  }
  rewriter.commit(pass, "bands", patches);
  return banded;
}

}  // namespace ceras::quant
