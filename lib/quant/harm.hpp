// Estimates of how much a rounding hurts the outputs, in the unit of learn::ChannelProfile::gain.
#pragma once

#include "learn/sensitivity.hpp"
#include "quant/survey.hpp"

namespace ceras::quant {

using learn::ChannelProfile;
using learn::Profile;
using learn::Profiles;

/// Of all that the survey's groups read and give.
Profiles profilesOf(const Model& model, const Survey& survey,
                    const learn::Calibration& calibration);

/// Some channels that share a grid.
struct SharedGrid {
  void add(const ChannelProfile& channel);
  /// If the grid has so many bits, and just holds them all.
  double harm(const Arithmetic& arithmetic, int64_t bits) const;

  double low = 0;
  double high = 0;
  double gain = 0;
};
SharedGrid sharedGridOf(const Profile& profile);

/// The harm of rounding to `grid`. An error is no larger than the number itself.
double harmOf(const Profile& profile, const Grid& grid);
/// The harm of errors with these variances, one for each output of a layer.
double harmOf(const Profile& profile, const std::vector<double>& variances);

/// The variance of the error if so many bits span a range of 1.
double roundingVariance(int64_t bits);

}  // namespace ceras::quant
