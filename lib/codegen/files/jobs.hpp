// Hands a job to its driver, and on request checks what that computes.
#pragma once

#include <algorithm>
#include <cmath>
#include <sstream>

#include "circuit.hpp"

namespace ceras::generated {

enum class Phase { SetUp, Start, Wait };

struct Driver {
  void (*setUp)(const Job&);
  void (*start)(const Job&);
  void (*wait)(const Job&);
};

/// Calls visit(first, bytes) for each stretch of the innermost axis, in the order of the memory.
template <class Visitor>
void forEachRun(const Result& y, const Visitor& visit, size_t place = 0, int64_t offset = 0) {
  const Layout& layout = y.layout;
  auto* const data = static_cast<std::byte*>(y.data);
  if (layout.strides.size() == 0) return visit(data, layout.bytes);
  const size_t size = layout.bytes / layout.count();
  const size_t axis = layout.axisAt(place);
  if (place + 1 == layout.shape.size()) return visit(data + offset * size, layout.dim(axis) * size);
  for (int64_t i = 0; i < layout.dim(axis); ++i)
    forEachRun(y, visit, place + 1, offset + i * layout.stride(axis));
}

/// Copies the job's results without their gaps, and returns where they end.
inline std::byte* gather(const Job& job, std::byte* to) {
  for (const Result& y : job.results)
    forEachRun(y,
               [&](const std::byte* first, size_t bytes) { to = std::copy_n(first, bytes, to); });
  return to;
}

inline double elementAt(const void* data, const Layout& layout, int64_t index) {
  double number = 0;
  kernels::convert({layout.type, Type::Float64, 1},
                   static_cast<const std::byte*>(data) + layout.bytes / layout.count() * index,
                   &number);
  return number;
}

/// In the whole of the layer's result, with the axes as ONNX orders them.
inline std::string positionOf(const Job& job, const Layout& layout, int64_t index) {
  std::array<int64_t, kernels::kMaxLoops> at{};
  const size_t rank = std::min(layout.shape.size(), at.size());
  for (size_t i = rank; i-- > 0;) {
    const size_t axis = layout.axisAt(i);
    at[axis] = index % layout.dim(axis) + (axis < 3 ? job.origin[axis] : 0);
    index /= layout.dim(axis);
  }
  std::string text;
  for (size_t axis = 0; axis < rank; ++axis)
    text += (axis > 0 ? ", " : "") + std::to_string(at[axis]);
  return "[" + text + "]";
}

inline void expectSame(const Job& job, const Layout& layout, const std::byte* result,
                       const std::byte* right) {
  if (std::memcmp(result, right, layout.bytes) == 0) return;
  const bool floats = layout.type == Type::Float32 || layout.type == Type::Float64 ||
                      layout.type == Type::Float16 || layout.type == Type::BFloat16;
  double allowed = 0;
  for (int64_t i = 0; floats && i < layout.count(); ++i) {
    if (const double x = elementAt(right, layout, i); std::isfinite(x))
      allowed = std::max(allowed, job.state.options.jobTolerance * std::abs(x));
  }
  const auto differs = [&](int64_t i) {
    const double got = elementAt(result, layout, i);
    const double want = elementAt(right, layout, i);
    return got != want && !(std::abs(got - want) <= allowed) &&
           !(std::isnan(got) && std::isnan(want));
  };
  int64_t first = 0;
  int64_t wrong = 0;
  for (int64_t i = 0; i < layout.count(); ++i) {
    if (differs(i) && wrong++ == 0) first = i;
  }
  if (wrong == 0) return;
  std::ostringstream message;
  message << "job " << job.index << ", of layer '" << job.operation().layer << "': element "
          << positionOf(job, layout, first) << " is " << elementAt(result, layout, first)
          << " on the circuit and " << elementAt(right, layout, first) << " on the CPU; " << wrong
          << " of " << layout.count() << " differ";
  throw JobMismatch(message.str());
}

/// Runs the job from start to end, so that the CPU finds all operands of the next.
inline void check(const Job& job, const Driver& driver) {
  job.runOnCpu();
  job.state.charge(nullptr, 0);
  const std::byte* right = job.state.spare;
  std::byte* got = gather(job, job.state.spare);
  for (const Result& y : job.results) {  // What the driver leaves out is then wrong.
    forEachRun(y, [](std::byte* first, size_t bytes) {
      std::transform(first, first + bytes, first, [](std::byte b) { return ~b; });
    });
  }
  driver.start(job);
  driver.wait(job);
  gather(job, got);
  for (const Result& y : job.results) {
    expectSame(job, y.layout, got, right);
    got += y.layout.bytes;
    right += y.layout.bytes;
  }
}

inline void perform(const Job& job, Phase phase, const Driver& driver) {
  const bool checks = job.state.options.checkJobs;
  if (phase == Phase::SetUp) return driver.setUp(job);
  if (phase == Phase::Start) return checks ? check(job, driver) : driver.start(job);
  job.state.charge(nullptr, 0);
  if (!checks) driver.wait(job);
}

}  // namespace ceras::generated
