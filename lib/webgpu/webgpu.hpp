// Plans on a GPU. webgpu.h stays behind this header, and a build may lack it.
#pragma once

#include "runtime/session.hpp"

namespace ceras::webgpu {

class Gpu {
 public:
  Gpu() = default;
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  virtual ~Gpu() = default;

  /// The adapter's name and backend, and whether it is only software.
  virtual std::string name() const = 0;
  virtual bool isSoftware() const = 0;
  /// Uploads the weights and compiles what is not cached. The session must end before this object.
  /// Unless `mostGroups` is 0, dispatches are split as if one dimension took no more.
  virtual std::unique_ptr<Session> open(plan::Plan plan, uint32_t mostGroups) = 0;
};

/// Throws Error, saying what to install, if there is no library or no adapter.
std::unique_ptr<Gpu> openGpu();

/// How to plan for it.
inline PlanOptions planOptions() { return {.build = {}, .shaders = true}; }

}  // namespace ceras::webgpu
