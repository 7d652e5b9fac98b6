// The layers of a plan as C++ functions.
#pragma once

#include <map>
#include <set>

#include "codegen/blob.hpp"

namespace ceras::cpp {

struct LayerCode {
  std::string functions;
  /// One statement for each layer, given a State `s`.
  std::string calls;
  /// The same for each job of the circuit.
  std::string jobCalls;
  /// Those that the kernels read, and those that the drivers get.
  Blob weights;
  Blob jobWeights;
  /// Of the largest results of a job.
  int64_t jobResultBytes = 0;
  /// The results that a LayerWatcher sees, each with the layers that compute it.
  std::vector<std::pair<std::string, plan::Port>> shown;
  int64_t arenaBytes = 0;
  int64_t jobArenaBytes = 0;
  /// The files in kernels/ that it calls into.
  std::set<std::string> sources;
  bool usesFloat64 = false;
  /// The chains that each driver is given, such as "Conv2D+Relu" or "IntConv, nhwc, tiled".
  std::map<std::string, std::set<std::string>> drivers;
};

/// `watched` has names of values. Throws Unsupported for a step that cannot be written out.
LayerCode printLayers(const plan::Plan& plan, const std::set<std::string>& watched);

}  // namespace ceras::cpp
