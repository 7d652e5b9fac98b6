#include "quant/harm.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "eval/evaluator.hpp"

namespace ceras::quant {

Profiles profilesOf(const Model& model, const Survey& survey,
                    const learn::Calibration& calibration) {
  Values values;
  std::unordered_set<const Value*> known = valuesOutOfReach(model.graph);
  for (const LayerGroup& group : survey.groups) {
    for (const Values* side : {&group.inputs, &group.outputs}) {
      std::ranges::copy_if(*side, std::back_inserter(values), [&](const Value* value) {
        return !isComputable(value) && known.insert(value).second;
      });
    }
  }
  return learn::profilesOf(model, values, calibration);
}

double roundingVariance(int64_t bits) { return std::exp2(-2 * static_cast<double>(bits)) / 12; }

void SharedGrid::add(const ChannelProfile& channel) {
  *this = {std::min(low, channel.low), std::max(high, channel.high), gain + channel.gain};
}

double SharedGrid::harm(const Arithmetic& arithmetic, int64_t bits) const {
  const double span = arithmetic.zeroPoints ? high - low : 2 * std::max(high, -low);
  return gain * span * span * roundingVariance(bits);
}

SharedGrid sharedGridOf(const Profile& profile) {
  SharedGrid grid;
  for (const ChannelProfile& channel : profile) grid.add(channel);
  return grid;
}

double harmOf(const Profile& profile, const Grid& grid) {
  const double rounding = double{grid.scale} * grid.scale / 12;
  double harm = 0;
  for (const ChannelProfile& channel : profile)
    harm += channel.gain * std::min(rounding, std::pow(std::max(channel.high, -channel.low), 2));
  return harm;
}

double harmOf(const Profile& profile, const std::vector<double>& variances) {
  if (profile.size() != variances.size()) {  // The outputs of a Dense need not be its channels.
    return sharedGridOf(profile).gain * std::accumulate(variances.begin(), variances.end(), 0.0) /
           static_cast<double>(variances.size());
  }
  double harm = 0;
  for (size_t c = 0; c < profile.size(); ++c) harm += profile[c].gain * variances[c];
  return harm;
}

}  // namespace ceras::quant
