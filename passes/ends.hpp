// --boxes and --camera. They change what a model takes and gives, so they come after all checks.
#pragma once

#include "data/preprocessing.hpp"
#include "kernels/vision.hpp"
#include "verify/reading.hpp"

namespace ceras::passes {

struct Camera {
  int64_t width = 0;
  int64_t height = 0;
  kernels::Frame::Format format = kernels::Frame::Rgb;
};

/// Has a model that takes bytes take the camera's frames, and resize them as `preprocessing` does.
void takeFrames(Model& model, const Camera& camera, const data::Preprocessing& preprocessing);

/// Replaces a detector's outputs by `boxes`, which are in the pixels of its frames if it takes any.
/// Final boxes are so already, unless it `hasNewFrames`. Throws Error for a model that is no known
/// detector.
void endInBoxes(Model& model, const BoxLimits& limits, bool hasNewFrames);

}  // namespace ceras::passes
