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
  Blob weights;
  int64_t arenaBytes = 0;
  /// The files in kernels/ that it calls into.
  std::set<std::string> sources;
  bool usesFloat64 = false;
  /// The chains that each driver is given, such as "Conv2D+Relu".
  std::map<std::string, std::set<std::string>> drivers;
};

/// Throws Unsupported for a step that cannot be written out.
LayerCode printLayers(const plan::Plan& plan);

}  // namespace ceras::cpp
