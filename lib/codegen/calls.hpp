// Steps as calls of kernels.
#pragma once

#include "plan/plan.hpp"

namespace ceras::cpp {

struct KernelCall {
  /// The struct that describes the work. The function has its name, in lower case.
  std::string_view kernel;
  /// The file in kernels/ that defines the function.
  std::string_view source;
  std::vector<std::string> fields;
};

/// Throws Unsupported for work that no kernel does.
KernelCall kernelCallOf(const plan::Work& work);

}  // namespace ceras::cpp
