#include "quant/equalize.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/filters.hpp"
#include "analysis/scales.hpp"
#include "ops/common.hpp"

namespace ceras::quant {
namespace {

using analysis::ChannelGroups;
using analysis::Filters;
using analysis::Scaler;
using Sizes = std::vector<double>;

/// The largest magnitude in each channel.
Tensor peaksOf(const Tensor& x) {
  const Tensor floats = x.as(DType::Float32);
  const int64_t channels = x.shape()[1];
  const int64_t plane = ops::productOf(x.shape(), 2, x.rank());
  std::vector<float> peaks(channels);
  for (int64_t at = 0; at < x.size(); at += plane) {
    float peak = peaks[at / plane % channels];
    for (const float number : std::span(floats.data<float>() + at, plane))
      peak = std::max(peak, std::abs(number));
    peaks[at / plane % channels] = peak;
  }
  return Tensor::of({channels}, peaks);
}

/// A layer's weights, as the largest of each output for each input of its group.
struct Link {
  Link(const LayerGroup& group, const ChannelGroups& classes)
      : in(classes.of(group.inputs[0])), out(classes.of(group.first().output())) {
    const Filters filters = Filters::of(group.first());
    inputs = filters.width() / filters.taps;
    rowsOfAGroup = filters.outputs / filters.groups;
    peaks.resize(filters.outputs * inputs);
    for (size_t i = 0; i < filters.rows.size(); ++i)
      peaks[i / filters.taps] = std::max(peaks[i / filters.taps], std::abs(filters.rows[i]));
    // The channels of a Dense with more axes are not what it sums over.
    if (filters.kind == LinearForm::Dense && group.inputs[0]->type().rank() != 2) in = out = {};
  }

  std::span<const size_t> in;
  std::span<const size_t> out;
  int64_t inputs;
  int64_t rowsOfAGroup;
  std::vector<float> peaks;
};

class Balance {
 public:
  Balance(const ChannelGroups& classes, const Arithmetic& arithmetic)
      : factors(classes.size(), 1),
        most(classes.size(), kMost),
        classes_(classes),
        byChannel_(arithmetic.scalesByChannel),
        forReaders_(std::clamp(
            0.5 + static_cast<double>(arithmetic.activationBits - arithmetic.weightBits[0]) / 16,
            0.25, 0.75)) {
    for (size_t i = 0; i < classes.size(); ++i) free.push_back(!classes.isPinned(i));
    dead = free;
  }

  void settle(const std::vector<Link>& links, const Values& values,
              const std::vector<Sizes>& peaks) {
    constexpr int kRounds = 12;  // Each halves what is left, so these leave under a thousandth.
    constexpr double kNothing = 1e-6;  // Less than one step of any grid, and safe to divide by.
    for (int round = 0; round < kRounds; ++round) {
      written_.assign(factors.size(), kNothing);
      read_.assign(factors.size(), kNothing);
      for (size_t i = 0; i < values.size(); ++i) noteWritten(classes_.of(values[i]), peaks[i]);
      for (const Link& link : links) noteWeights(link);
      for (size_t i = 0; i < factors.size(); ++i) {
        if (!free[i] || read_[i] == kNothing) continue;
        const double step =
            std::pow(read_[i], forReaders_) / std::pow(written_[i], 1 - forReaders_);
        // Half of the way, since its neighbours move too.
        factors[i] = std::clamp(factors[i] * std::sqrt(step), 1 / kMost, most[i]);
      }
    }
  }

  Sizes factors;
  Sizes most;
  std::vector<bool> free;
  /// Always 0, so that what reads it does not count.
  std::vector<bool> dead;

 private:
  /// Six bits either way, so that a channel that the data hardly woke cannot swamp its neighbours.
  static constexpr double kMost = 64;

  void noteWritten(std::span<const size_t> own, Sizes sizes) {
    for (size_t c = 0; c < own.size(); ++c) sizes[c] *= factors[own[c]];
    const double largest = *std::max_element(sizes.begin(), sizes.end());
    for (size_t c = 0; c < own.size() && largest > 0; ++c)
      written_[own[c]] = std::max(written_[own[c]], sizes[c] / largest);
  }

  void noteWeights(const Link& link) {
    const auto rows = std::ssize(link.peaks) / link.inputs;
    const auto classOf = [&](int64_t row, int64_t i) {
      return link.in[row / link.rowsOfAGroup * link.inputs + i];
    };
    const auto sizeOf = [&](int64_t row, int64_t i) {
      const double peak = link.peaks[row * link.inputs + i];
      return link.in.empty() ? peak : dead[classOf(row, i)] ? 0 : peak / factors[classOf(row, i)];
    };
    const auto gain = [&](int64_t row) { return link.out.empty() ? 1 : factors[link.out[row]]; };
    Sizes largest(rows);
    double all = 0;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < link.inputs; ++i)
        largest[row] = std::max(largest[row], sizeOf(row, i));
      all = std::max(all, largest[row] * gain(row));
    }
    if (!byChannel_) noteWritten(link.out, largest);
    for (int64_t row = 0; row < rows && !link.in.empty(); ++row) {
      const double full = byChannel_ ? largest[row] : all / gain(row);
      for (int64_t i = 0; i < link.inputs && full > 0; ++i)
        read_[classOf(row, i)] = std::max(read_[classOf(row, i)], sizeOf(row, i) / full);
    }
  }

  const ChannelGroups& classes_;
  bool byChannel_;
  /// How much the weights count beside the activations: more, the narrower they are.
  double forReaders_;
  /// For each class, the most that it fills of a scale.
  Sizes written_;
  Sizes read_;
};

/// A ReLU6, or one with another ceiling, which passes a factor as long as that is not reached.
bool hasCeiling(const LayerGroup& group) {
  return group.function && group.function->kind == ops::Activation::Clip &&
         group.function->alpha == 0 && group.function->beta > 0;
}

}  // namespace

void equalizeChannels(Rewriter& rewriter, const Survey& survey, const Arithmetic& arithmetic,
                      const learn::Calibration& calibration, const std::string& pass) {
  const Model& model = rewriter.model();
  Values seeds;
  std::vector<Curve> clips;
  for (const LayerGroup& group : survey.groups) {
    if (group.kind == LayerGroup::Product) seeds.push_back(group.first().output());
    if (hasCeiling(group) && survey.curves.at(group.outputs[0]).isClosed())
      clips.push_back(survey.curves.at(group.outputs[0]));
  }
  const ChannelGroups classes(seeds, clips);
  Balance balance(classes, arithmetic);
  // A Mul by one number may be part of a table, so it must not get one for each channel.
  for (const GraphNode& node : model.graph.nodes()) {
    const auto scaler = Scaler::of(node);
    for (const Value* side : scaler ? Values{node.input(scaler->index), node.output()} : Values()) {
      for (const size_t index : classes.of(side)) balance.free[index] = balance.dead[index] = false;
    }
  }
  const auto isFree = [&](const Value* value) {
    const std::span<const size_t> own = classes.of(value);
    return std::any_of(own.begin(), own.end(), [&](size_t index) { return balance.free[index]; });
  };
  std::vector<const LayerGroup*> writers;
  Values values;
  std::vector<Link> links;
  for (const LayerGroup& group : survey.groups) {
    if ((group.rounds() || group.inputs.size() > 1) && isFree(group.outputs[0])) {
      writers.push_back(&group);
      values.push_back(group.outputs[0]);
    }
    if (group.kind == LayerGroup::Product &&
        (isFree(group.inputs[0]) || isFree(group.first().output())))
      links.emplace_back(group, classes);
  }
  if (values.empty()) return;

  std::vector<Sizes> peaks(values.size());
  calibration.observe(
      model, values, calibration.indices(false), "measuring channels",
      [](size_t, const Tensor& x) { return peaksOf(x); },
      [&](const Tensors& batch) {
        for (size_t i = 0; i < batch.size(); ++i) {
          peaks[i].resize(batch[i].size());
          for (size_t c = 0; c < peaks[i].size(); ++c)
            peaks[i][c] =
                std::max<double>(peaks[i][c], std::min(batch[i].data<float>()[c], 0x1p100F));
        }
      });
  for (size_t i = 0; i < writers.size(); ++i) {
    const std::span<const size_t> own = classes.of(values[i]);
    for (size_t c = 0; c < own.size(); ++c) {
      if (peaks[i][c] > 0) balance.dead[own[c]] = false;
      if (!hasCeiling(*writers[i])) continue;
      const double room = writers[i]->function->beta / peaks[i][c];
      balance.most[own[c]] = std::min(balance.most[own[c]], room);
      if (room <= 1) balance.free[own[c]] = false;
    }
  }
  balance.settle(links, values, peaks);
  const bool movesCeiling = std::ranges::any_of(clips, [&](const Curve& clip) {
    return std::ranges::any_of(classes.of(clip.input),
                               [&](size_t index) { return balance.factors[index] != 1; });
  });
  classes.rescale(rewriter, model.graph, balance.factors,
                  {movesCeiling ? Effect::Approximation : Effect::Rounding, pass, "equalize"});
}

}  // namespace ceras::quant
