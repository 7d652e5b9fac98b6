// Has results written where their readers want them, so that no copy is needed.
#include <algorithm>
#include <unordered_map>

#include "plan/builder.hpp"
#include "plan/queues.hpp"
#include "plan/walk.hpp"

namespace ceras::plan {
namespace {

/// The elements of a buffer, as they would lie where a copy of all of them puts them.
class Relocation {
 public:
  Relocation(const Array& from, const Array& to) : to_(to), walk_({from, to}, from.order()) {}

  /// Nothing if no strides express it.
  std::optional<Array> of(const Array& x) const {
    Array moved{to_.buffer, x.shape, Ints(x.rank()), to_.offset};
    Ints reach(walk_.loops.count);
    moved.offset += distance(x.offset, 1, reach);
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (x.shape[axis] < 2) continue;
      if (x.strides[axis] < 0) return std::nullopt;
      moved.strides[axis] = distance(x.strides[axis], x.shape[axis] - 1, reach);
    }
    for (int loop = 0; loop < walk_.loops.count; ++loop) {
      if (reach[loop] >= walk_.loops.sizes[loop]) return std::nullopt;
    }
    return moved;
  }

 private:
  /// What `elements` become. Adds to `reach` how far so many `times` that go along each loop.
  int64_t distance(int64_t elements, int64_t times, Ints& reach) const {
    int64_t moved = 0;
    for (int loop = 0; loop < walk_.loops.count; ++loop) {
      const int64_t stride = std::max<int64_t>(walk_.strides[0][loop], 1);
      reach[loop] += elements / stride * times;
      moved += elements / stride * walk_.strides[1][loop];
      elements %= stride;
    }
    return moved;
  }

  Array to_;
  Walk walk_;
};

class CopyRemover {
 public:
  explicit CopyRemover(Plan& plan)
      : plan_(plan), standsIn_(standInsOf(plan)), dropped_(plan.steps.size()) {
    for (Step& step : plan.steps) {
      for (Arrays* arrays : {&step.inputs, &step.outputs}) {
        for (Array& x : *arrays) note(x, &step);
      }
      if (auto* job = std::get_if<Circuit>(&step.work)) {
        for (Circuit::Operation& operation : job->operations) {
          for (Circuit::Operand& operand : operation.operands) {
            if (operand.source < 0) note(operand.array, nullptr);
          }
        }
      }
      if (std::holds_alternative<kernels::Copy>(step.work))
        uncopied_.try_emplace(step.outputs[0].buffer, step.outputs[0].buffer->count)
            .first->second -= step.outputs[0].size();
    }
    for (Layer& layer : plan.layers) {
      for (Port& result : layer.results) note(result.array, nullptr);
    }
  }

  void run() {
    // Pieces that overlap have to come in their order, and so stay copies.
    std::vector<bool> isPiece;
    isPiece.reserve(plan_.steps.size());
    for (const Step& step : plan_.steps)
      isPiece.push_back(std::holds_alternative<kernels::Copy>(step.work) &&
                        uncopied_.at(step.outputs[0].buffer) >= 0);
    for (size_t i = plan_.steps.size(); i-- > 0;) dropped_[i] = isPiece[i] && relocate(i);
    dropSteps(plan_, dropped_);
  }

 private:
  struct Use {
    Array* array;
    /// Null where any strides will do.
    Step* step;
  };

  void note(Array& x, Step* step) {
    if (x && x.buffer->kind == Buffer::Scratch) uses_[x.buffer].push_back({&x, step});
  }

  static bool takes(const Use& use, const Array& moved) {
    if (!use.step || std::holds_alternative<kernels::Copy>(use.step->work)) return true;
    if (const auto* job = std::get_if<Circuit>(&use.step->work)) return job->call.takes(moved);
    for (int64_t axis = 0; axis < moved.rank(); ++axis) {
      if (moved.shape[axis] > 1 && moved.strides[axis] != use.array->strides[axis]) return false;
    }
    return true;
  }

  bool relocate(size_t copy) {
    const Array from = plan_.steps[copy].inputs[0];
    const Array to = plan_.steps[copy].outputs[0];
    if (from.buffer->kind != Buffer::Scratch || to.buffer->kind != Buffer::Scratch ||
        from.buffer == to.buffer || from.buffer->count != from.size() ||
        !from.isDense(from.order()))
      return false;
    const Relocation relocation(from, to);
    std::vector<Use>& uses = uses_[from.buffer];
    Arrays moved;
    for (const Use& use : uses) {
      const std::optional<Array> x = relocation.of(*use.array);
      // A stand-in may never run, so only what it computes itself can go where it copies to.
      const bool isOutside = use.step && !standsIn_[use.step - plan_.steps.data()];
      if (!x || !takes(use, *x) || (standsIn_[copy] && isOutside)) return false;
      moved.push_back(*x);
    }
    for (size_t i = 0; i < uses.size(); ++i) *uses[i].array = moved[i];
    for (const Use& use : uses) {
      if (!use.step) continue;
      Step& step = *use.step;
      step.inPlace = step.inPlace && step.outputs[0].buffer != to.buffer;
      if (std::holds_alternative<kernels::Copy>(step.work))
        step.work = copyOf(step.inputs[0], step.outputs[0]);
    }
    std::ranges::copy(uses, std::back_inserter(uses_[to.buffer]));
    return true;
  }

  Plan& plan_;
  std::vector<bool> standsIn_;
  std::vector<bool> dropped_;
  std::unordered_map<std::shared_ptr<Buffer>, std::vector<Use>> uses_;
  /// A buffer's elements, less those that copies write into it.
  std::unordered_map<std::shared_ptr<Buffer>, int64_t> uncopied_;
};

}  // namespace

void writeInPlace(Plan& plan) { CopyRemover(plan).run(); }

}  // namespace ceras::plan
