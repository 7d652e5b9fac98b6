// A model that is ready to run, again and again, on inputs of fixed shapes.
#pragma once

#include "runtime/planner.hpp"

namespace ceras {

/// What to watch during one inference. Either may be empty.
struct Probe {
  /// After each layer, with its index in Session::layers().
  std::function<void(size_t layer, double seconds)> timed;
  /// The tensor lasts as long as the call.
  std::function<void(size_t layer, const std::string& name, const Tensor&)> computed;
};

class Session {
 public:
  Session() = default;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session() = default;

  /// For people, such as "CPU, 2 threads".
  virtual std::string device() const = 0;
  virtual const std::vector<plan::Layer>& layers() const = 0;
  /// The memory that is set aside for activations; 0 if it is not planned.
  virtual int64_t activationBytes() const = 0;
  /// `inputs` are those of the graph, null where a fallback holds. The next run may overwrite the
  /// outputs.
  virtual Tensors run(const Tensors& inputs, const Probe& probe) = 0;
};

std::unique_ptr<Session> cpuSession(plan::Plan plan, int threads);

/// For a model that has no plan because of a DynamicShape. It finds shapes as it goes, on one
/// thread.
std::unique_ptr<Session> interpretedSession(Model model, const PlanOptions& options);

}  // namespace ceras
