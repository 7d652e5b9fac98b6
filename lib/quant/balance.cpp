#include "quant/balance.hpp"

#include <algorithm>
#include <cmath>

namespace ceras::quant {
namespace {

/// Six bits either way, so that a channel that the data hardly woke cannot swamp its neighbours.
constexpr double kMostFactor = 64;
constexpr double kNorm = 8;
/// Keeps a power of a maximum from being 0.
constexpr double kTiny = 1e-200;

template <class Field>
Eigen::ArrayXd listOf(const Profile& profile, int64_t count, const Field& field) {
  Eigen::ArrayXd list(profile.size());
  std::ranges::transform(profile, list.begin(), field);
  return list.size() == count ? list : Eigen::ArrayXd::Constant(count, list.mean());
}

}  // namespace

Balance::Balance(size_t count, const Arithmetic& arithmetic)
    : arithmetic_(arithmetic),
      values_(Array::Ones(static_cast<int64_t>(count))),
      least_(values_ / kMostFactor),
      most_(values_ * kMostFactor) {}

void Balance::limit(size_t factor, double most) {
  double& own = most_[static_cast<int64_t>(factor)];
  own = std::min(own, most);
}

void Balance::addGrid(Factors factors, const Profile& profile) {
  const int64_t count = std::ssize(profile);
  Array above = listOf(profile, count, &ChannelProfile::high).max(0);
  Array below = -listOf(profile, count, &ChannelProfile::low).min(0);
  if (!arithmetic_.zeroPoints) above = below = above.max(below).eval();
  const double reach = above.max(below).maxCoeff();
  if (reach == 0) return;
  grids_.push_back({std::move(factors), (above / reach).pow(kNorm), (below / reach).pow(kNorm),
                    listOf(profile, count, &ChannelProfile::gain) * reach * reach *
                        roundingVariance(arithmetic_.activationBits)});
}

void Balance::addWeights(const analysis::Filters& filters, Factors in, const Profile& input,
                         Factors out, const Profile& output) {
  const int64_t inputs = filters.width() / filters.taps;
  WeightTerm term{std::move(in), std::move(out), filters.groups,
                  Eigen::MatrixXd::Zero(inputs, filters.outputs),
                  listOf(input, inputs * filters.groups, &ChannelProfile::variance) *
                      static_cast<double>(filters.taps)};
  // What reads a channel that is always 0 does not count.
  const Array sizes = listOf(input, inputs * filters.groups,
                             [](const ChannelProfile& c) { return std::max(c.high, -c.low); });
  for (int64_t row = 0; row < filters.outputs; ++row) {
    for (int64_t i = 0; i < inputs; ++i) {
      const Eigen::Map<const Eigen::ArrayXf> taps(&filters.rows[(row * inputs + i) * filters.taps],
                                                  filters.taps);
      if (sizes[filters.inputOf(row, i * filters.taps)] > 0)
        term.peaks(i, row) = taps.abs().maxCoeff();
    }
  }
  const double reach = term.peaks.maxCoeff();
  if (!(reach > 0 && std::isfinite(reach))) return;
  term.peaks = (term.peaks / reach).array().pow(kNorm);
  term.gains = listOf(output, filters.outputs, &ChannelProfile::gain) * 4 * reach * reach *
               roundingVariance(arithmetic_.weightBits[0]);
  weights_.push_back(std::move(term));
}

Balance::Array Balance::valuesOf(const Factors& factors, int64_t count) const {
  Array all = Array::Ones(count);
  for (const std::vector<size_t>& list : factors) all *= values_(list);
  return all;
}

void Balance::pull(const Factors& factors, const Array& rise, const Array& fall) {
  for (const std::vector<size_t>& list : factors) {
    for (int64_t c = 0; c < std::ssize(list); ++c) {
      rise_[static_cast<int64_t>(list[c])] += rise[c];
      fall_[static_cast<int64_t>(list[c])] += fall[c];
    }
  }
}

/// The harm is (top + bottom)^2 * sum(gain / f^2).
void Balance::pull(const GridTerm& term) {
  const Array f = valuesOf(term.factors, term.gains.size());
  const Array powers = f.pow(kNorm);
  const Array above = term.above * powers;
  const Array below = term.below * powers;
  const double top = std::pow(above.sum(), 1 / kNorm);
  const double bottom = std::pow(below.sum(), 1 / kNorm);
  const Array gains = term.gains / f.square() * (top + bottom);
  pull(term.factors,
       gains.sum() * (top / (above.sum() + kTiny) * above + bottom / (below.sum() + kTiny) * below),
       gains * (top + bottom));
}

/// With g for the factors of the outputs, the harm of one is
/// largest(weight * g / f)^2 * gain / g^2 * sum(variance * f^2).
void Balance::pull(const WeightTerm& term) {
  const int64_t inputs = term.peaks.rows();
  const int64_t rows = term.peaks.cols() / term.groups;
  const Array f = valuesOf(term.in, term.variances.size());
  const Array g = valuesOf(term.out, term.gains.size());
  const Array inverses = f.pow(-kNorm);
  const Array powers = g.pow(kNorm);
  const Array variances = term.variances * f.square();
  Array peaks(g.size());
  Array heard(g.size());
  for (int64_t i = 0; i < term.groups; ++i) {
    peaks.segment(i * rows, rows) = term.peaks.middleCols(i * rows, rows).transpose() *
                                    inverses.segment(i * inputs, inputs).matrix();
    heard.segment(i * rows, rows) = variances.segment(i * inputs, inputs).sum();
  }
  peaks = peaks * powers + kTiny;
  const bool byChannel = arithmetic_.scalesByChannel;
  const Array steps = byChannel
                          ? Array(peaks.pow(2 / kNorm))
                          : Array(Array::Constant(g.size(), std::pow(peaks.sum(), 2 / kNorm)));
  const Array costs = steps * term.gains / g.square();
  const Array harms = costs * heard;
  // The harm that each output's largest weight is to blame for.
  const Array blames = byChannel ? harms : Array(peaks / peaks.sum() * harms.sum());
  if (!byChannel) pull(term.out, blames, harms);
  const Array shares = blames / peaks * powers;
  Array rise(f.size());
  Array fall(f.size());
  for (int64_t i = 0; i < term.groups; ++i) {
    rise.segment(i * inputs, inputs) = costs.segment(i * rows, rows).sum();
    fall.segment(i * inputs, inputs) =
        term.peaks.middleCols(i * rows, rows) * shares.segment(i * rows, rows).matrix();
  }
  // A weight that is alone in its row is scaled with it.
  if (!byChannel || inputs > 1) pull(term.in, rise * variances, fall * inverses);
}

std::vector<double> Balance::settle() {
  constexpr int kRounds = 64;
  constexpr double kLongestStep = 2;
  for (int round = 0; round < kRounds; ++round) {
    rise_ = fall_ = Array::Constant(values_.size(), kTiny);
    for (const GridTerm& term : grids_) pull(term);
    for (const WeightTerm& term : weights_) pull(term);
    // Their ratio changes by at most this power of the factor, so the step does not overshoot.
    const Array steps = (fall_ / rise_).pow(1 / (kNorm + 2));
    values_ *= steps.isNaN().select(1, steps).min(kLongestStep).max(1 / kLongestStep);
    values_ = values_.max(least_).min(most_);
  }
  return {values_.begin(), values_.end()};
}

}  // namespace ceras::quant
