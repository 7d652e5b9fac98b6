// What can be told of a job's result without running it on data, which takes far longer.
#pragma once

#include "pipeline/open_job.hpp"

namespace ceras {

struct Forecast {
  /// Absent unless the target has the rates. The result's own estimate may differ by some percent,
  /// since --quantize adds bands and --prune takes whole steps.
  std::optional<double> ms;
  /// Jobs for which it is the same give the same weights, whatever their targets.
  std::string weights;
};

/// It changes the model of `open`.
Forecast forecastOf(OpenJob& open, const Registry& registry, FileHashes& known,
                    const Progress& progress);

}  // namespace ceras
