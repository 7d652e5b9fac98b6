#include "quant/ranges.hpp"

#include <algorithm>
#include <numeric>

#include "analysis/filters.hpp"
#include "eval/evaluator.hpp"
#include "ops/infer.hpp"
#include "quant/histogram.hpp"

namespace ceras::quant {
namespace {

using Interval = std::pair<double, double>;

Interval hull(const std::vector<double>& numbers) {
  Interval all{0, 0};
  for (const double x : numbers) {
    if (std::isfinite(x)) all = {std::min(all.first, x), std::max(all.second, x)};
  }
  return all;
}

/// What a Pad fills in. Nothing if it takes its input's numbers, or if only maxima read it and it
/// is below them all, since then the lowest integer serves as well.
std::optional<double> effectiveFiller(const LayerGroup& group, double lowest) {
  const GraphNode& pad = group.first();
  if (!ops::fillerIndexOf(pad)) return std::nullopt;
  const double filler = fillerOf(pad).values<double>()[0];
  const auto takesMaxima = [](const Use& use) { return use.node && use.node->is("MaxPool"); };
  if (filler < lowest && std::ranges::all_of(pad.output()->uses(), takesMaxima))
    return std::nullopt;
  return filler;
}

/// Whether a layer that moves numbers in `range` gives only such numbers.
bool staysWithin(const LayerGroup& group, const Range& range) {
  const auto filler = effectiveFiller(group, range.grid.realOf(range.min));
  if (!filler) return true;
  constexpr double kNegligibleSteps = 1e-3;
  const int64_t nearest = std::clamp(range.grid.integerOf(*filler), range.min, range.max);
  return std::abs(range.grid.realOf(nearest) - *filler) <= kNegligibleSteps * range.grid.scale;
}

/// Numbers whose hull holds all that a group can give for inputs in these intervals.
std::vector<double> extremesOf(const LayerGroup& group, const Survey& survey,
                               const std::vector<Interval>& in) {
  const auto [a, b] = in.front();
  const auto [c, d] = in.back();
  std::vector<double> ends;
  if (group.kind == LayerGroup::Product) {
    const Filters filters = Filters::withBias(group.layers);
    for (int64_t row = 0; row < filters.outputs; ++row) {
      Interval sum{filters.bias[row], filters.bias[row]};
      for (const float w : std::span(filters.rows).subspan(row * filters.width(), filters.width()))
        sum = {sum.first + std::min(w * a, w * b), sum.second + std::max(w * a, w * b)};
      ends.insert(ends.end(), {sum.first, sum.second});
    }
  } else if (group.kind == LayerGroup::Table) {
    constexpr int kPoints = 4096;
    std::vector<float> points;
    for (int i = 0; i <= kPoints; ++i)
      points.push_back(static_cast<float>(std::lerp(a, b, double{1} * i / kPoints)));
    for (const float y : survey.curves.at(group.outputs[0]).at(points, true)) ends.push_back(y);
  } else if (group.kind == LayerGroup::Mul) {
    ends = {a * c, a * d, b * c, b * d};
  } else if (group.kind == LayerGroup::Add) {
    ends =
        ops::signOf(group.first(), 1) < 0 ? std::vector{a - d, b - c} : std::vector{a + c, b + d};
  } else {
    for (const Interval& x : in) ends.insert(ends.end(), {x.first, x.second});
    ends.push_back(effectiveFiller(group, a).value_or(0));
  }
  return ends;
}

/// How much an error in one number of each channel hurts, beside that of the average channel.
std::vector<float> weightsOf(const Profile& profile) {
  // A channel that no probe woke may matter on other data.
  constexpr double kLeastWeight = 0.05;
  double gain = 0;
  double activity = 0;
  for (const ChannelProfile& channel : profile) {
    gain += channel.gain;
    activity += channel.activity;
  }
  std::vector<float> weights;
  for (const ChannelProfile& channel : profile) {
    const double weight = channel.gain > 0 && channel.activity > 0
                              ? channel.gain / channel.activity * activity / gain
                              : 0;
    weights.push_back(static_cast<float>(weight + kLeastWeight));
  }
  return weights;
}

/// Values that share a grid.
struct Family {
  Histogram histogram;
  std::optional<Range> stated;
  /// Without data: all that its values can be.
  std::optional<Interval> bounds;
  /// Whether each has one reader, so that nothing minds what the last one does to it.
  bool exclusive = true;
  bool hasEntry = false;
  Values values;
};

class Chooser {
 public:
  Chooser(const Survey& survey, const Arithmetic& arithmetic, const Ranges& stated)
      : survey_(survey), arithmetic_(arithmetic) {
    for (const LayerGroup& group : survey.groups) {
      for (const Value* x : group.inputs) {
        admit(x, stated, true);
        readers_[x].push_back(&group);
      }
      const bool changes = group.rounds() || group.inputs.size() > 1 ||
                           ops::has(&group.first(), OpDef::Slides) ||
                           ops::fillerIndexOf(group.first());
      for (const Value* y : group.outputs) admit(y, stated, changes);
      if (group.rounds()) rounded_.insert(group.outputs[0]);
    }
    for (const auto& [output, curve] : survey.curves) {
      if (curve.isClosed()) soleCurves_[curve.input] = &curve;
    }
  }

  void measure(const Model& model, const Calibration& calibration, const Profiles& profiles) {
    std::vector<size_t> batches(calibration.originals());
    std::iota(batches.begin(), batches.end(), 0);
    if (observed_.empty()) return;
    std::vector<std::vector<float>> weights;
    for (const Value* value : observed_) weights.push_back(weightsOf(profiles.at(value)));
    calibration.observe(
        model, observed_, batches, "measuring ranges",
        [&](size_t batch, size_t i, const Tensor& x) {
          return Histogram::digest(x, batch, weights[i]);
        },
        [&](const Tensors& digests) {
          for (size_t i = 0; i < digests.size(); ++i) of_[observed_[i]]->histogram.add(digests[i]);
        });
  }

  void bound() {
    for (const LayerGroup& group : survey_.groups) {
      std::vector<Interval> in;
      for (const Value* x : group.inputs) in.push_back(boundsOf(*of_[x]));
      for (const Value* y : group.outputs) {
        if (!of_[y]->stated) of_[y]->bounds = hull(extremesOf(group, survey_, in));
      }
    }
  }

  Ranges choose(int threads) {
    for (const LayerGroup& group : survey_.groups) {
      for (const Value* y : group.rounds() ? Values() : group.outputs) {
        const auto isAlike = [&](const Value* x) {
          return of_[x]->stated == of_[group.inputs[0]]->stated;
        };
        const std::optional<Range> stated = of_[group.inputs[0]]->stated;
        const bool alike = std::all_of(group.inputs.begin(), group.inputs.end(), isAlike) &&
                           (!stated || staysWithin(group, *stated));
        for (const Value* x : group.inputs) {
          if (canShare(*of_[x], *of_[y], group.inputs.size() == 1, alike)) merge(of_[x], of_[y]);
        }
      }
    }
    std::vector<const Family*> families;
    for (const Family& family : families_) {
      if (!family.values.empty()) families.push_back(&family);
    }
    std::vector<Range> chosen(families.size());
    parallelFor(families.size(), threads,
                [&](size_t i, int) { chosen[i] = rangeOf(*families[i]); });
    Ranges ranges;
    for (size_t i = 0; i < families.size(); ++i) {
      for (const Value* value : families[i]->values) ranges[value] = chosen[i];
    }
    return ranges;
  }

 private:
  void admit(const Value* value, const Ranges& stated, bool observe) {
    if (of_.contains(value)) return;
    Family& family = families_.emplace_back(
        Family{.exclusive = value->hasOneUse(), .hasEntry = isEntry(value), .values = {value}});
    of_[value] = &family;
    if (stated.contains(value)) {
      family.stated = stated.at(value);
    } else if (isComputable(value)) {
      family.histogram.add(Histogram::digest(constantOf(value), 0));
      family.hasEntry = true;
    } else if (observe) {
      observed_.push_back(value);
    }
  }

  static Interval boundsOf(const Family& family) {
    if (const auto& range = family.stated)
      return hull({range->grid.realOf(range->min), range->grid.realOf(range->max)});
    return family.bounds.value_or(Interval(family.histogram.low(), family.histogram.high()));
  }

  /// Sharing saves a Rescale, but must not cost another reader more than a bit.
  static bool canShare(const Family& x, const Family& y, bool onlyInput, bool alike) {
    if (x.stated && y.stated) return *x.stated == *y.stated;
    if (x.stated || y.stated) return x.stated ? alike : x.exclusive;
    const auto span = [](const Family& f) { return boundsOf(f).second - boundsOf(f).first; };
    return onlyInput || ((x.exclusive || span(y) <= 2 * span(x)) && span(x) <= 2 * span(y));
  }

  void merge(Family* a, Family* b) {
    if (a == b) return;
    if (a->values.size() < b->values.size()) std::swap(a, b);
    if (a->bounds || b->bounds) {
      a->bounds =
          hull({boundsOf(*a).first, boundsOf(*a).second, boundsOf(*b).first, boundsOf(*b).second});
    }
    a->histogram.add(b->histogram);
    a->stated = a->stated ? a->stated : b->stated;
    a->exclusive = a->exclusive && b->exclusive;
    a->hasEntry = a->hasEntry || b->hasEntry;
    for (const Value* value : b->values) of_[a->values.emplace_back(value)] = a;
    *b = {};
  }

  /// The function that all numbers of `value` go through, after they have been moved; else null.
  const Curve* curveAfter(const Value* value) const {
    while (!soleCurves_.contains(value)) {
      const Node* next = value->hasOneUse() ? value->uses()[0].node : nullptr;
      if (!next || ops::movedOperands(*next) == 0 || next->outputs().size() != 1) return nullptr;
      value = next->output();
    }
    return soleCurves_.at(value);
  }

  Range rangeOf(const Family& family) const {
    if (family.stated) return *family.stated;
    if (const auto& bounds = family.bounds)
      return Range::all(arithmetic_.gridFor(bounds->first, bounds->second, kUnmeasuredBits));
    Histogram::GridOptions options{.bits = arithmetic_.activationBits};
    const Value* value = family.values[0];
    options.bounded =
        family.hasEntry && std::none_of(family.values.begin(), family.values.end(),
                                        [&](auto* v) { return rounded_.contains(v); });
    if (family.values.size() == 1) options.curve = curveAfter(value);
    const auto read = readers_.find(value);
    if (options.curve && read != readers_.end() && read->second[0]->kind == LayerGroup::Table)
      options.bits = arithmetic_.tableBits;
    options.keepsTop =
        !options.curve && std::any_of(family.values.begin(), family.values.end(),
                                      [&](auto* v) { return !readers_.contains(v); });
    const auto isSteep = [](const Use& use) { return ops::has(use.node, OpDef::Transcendental); };
    options.magnifiesTop = std::ranges::any_of(
        family.values, [&](const Value* v) { return std::ranges::any_of(v->uses(), isSteep); });
    return Range::all(family.histogram.bestGrid(arithmetic_, options));
  }

  const Survey& survey_;
  const Arithmetic& arithmetic_;
  std::deque<Family> families_;
  std::map<const Value*, Family*> of_;
  Values observed_;
  std::set<const Value*> rounded_;
  std::map<const Value*, std::vector<const LayerGroup*>> readers_;
  /// By their inputs.
  std::map<const Value*, const Curve*> soleCurves_;
};

}  // namespace

size_t samplesNeededFor(const Survey& survey) {
  constexpr int64_t kNumbersOfAChannel = 64;
  int64_t needed = 16;
  for (const LayerGroup& group : survey.groups) {
    const std::optional<Shape>& shape = group.outputs[0]->type().shape;
    if (!group.rounds() || !shape || shape->size() < 2) continue;
    const Dim positions = ops::dimProduct(std::span(*shape).subspan(2));
    if (positions.value() > 0) needed = std::max(needed, kNumbersOfAChannel / positions.value());
  }
  return needed;
}

Ranges chooseRanges(const Model& model, const Survey& survey, const Arithmetic& arithmetic,
                    const Ranges& stated, const Calibration* calibration,
                    const Profiles& profiles) {
  Chooser chooser(survey, arithmetic, stated);
  calibration ? chooser.measure(model, *calibration, profiles) : chooser.bound();
  return chooser.choose(calibration ? calibration->workers().threads : 1);
}

}  // namespace ceras::quant
