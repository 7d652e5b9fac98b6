// Jobs, transfers and the CPU's layers on one line of time. The estimate is its length.
#pragma once

#include "schedule/sketch.hpp"

namespace ceras::schedule {

/// Times are in nanoseconds.
struct Timeline {
  struct Event {
    enum Kind { Cpu, Start, Weights, Inputs, Compute, Results };

    Kind kind;
    /// The name of its task's layer.
    std::string layer;
    /// For all but Cpu: which job it belongs to.
    size_t job = 0;
    Interval time;
  };
  struct Share {
    /// The circuit is at work for the task, and not for an earlier one.
    double circuit = 0;
    double cpu = 0;
    /// Whether the CPU does anything for it but start jobs.
    bool hasSteps = false;
  };

  /// In the order in which they were begun by the CPU.
  std::vector<Event> events;
  /// For each task.
  std::vector<Share> shares;
  double length = 0;
  /// The same if the CPU took no time.
  double lengthWithoutCpu = 0;
  /// How long the units compute, and how long the bus and the CPU are busy.
  double computing = 0;
  double moving = 0;
  double cpu = 0;
};

/// `sketch` is that of the tasks.
Timeline timelineOf(const Sketch& sketch, const std::vector<Task>& tasks, const Target& target);

/// Each chain is one task, at the place of its last layer. But where a unit has a queue, a chain
/// that is ready starts before a layer that the CPU computes, so that both run at once.
std::vector<Task> orderOf(const Layers& layers, const std::vector<Claim>& claims);

}  // namespace ceras::schedule
