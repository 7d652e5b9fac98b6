#include "verify/selections.hpp"

#include <algorithm>

#include "eval/evaluator.hpp"

namespace ceras {
namespace {

/// The same values in two graphs.
struct Counterparts {
  Values before;
  Values after;

  void add(std::span<const Value* const> old, std::span<const Value* const> now) {
    before.insert(before.end(), old.begin(), old.end());
    after.insert(after.end(), now.begin(), now.end());
  }
};

bool isSameLayer(const GraphNode& a, const GraphNode& b) {
  const auto bothOrNeither = [](const Value* x, const Value* y) { return !x == !y; };
  return a.op() == b.op() && a.name() == b.name() && a.attrs() == b.attrs() &&
         a.outputs().size() == b.outputs().size() &&
         std::equal(a.inputs().begin(), a.inputs().end(), b.inputs().begin(), b.inputs().end(),
                    bothOrNeither);
}

Bindings bindingsOf(const Graph& graph, const Sample& sample) {
  Bindings bindings;
  for (size_t i = 0; i < sample.size(); ++i) {
    if (sample[i]) bindings[graph.inputs()[i]] = sample[i];
  }
  return bindings;
}

/// Absent values agree with each other: the operand is omitted, or behind a gap on both sides.
bool agree(const Tensors& got, const Tensors& want, const Tolerance& tolerance) {
  const auto count = [](const Tensors& list) {
    return std::count_if(list.begin(), list.end(), [](const Tensor& x) { return bool(x); });
  };
  if (count(got) == 0 && count(want) == 0) return true;
  return count(got) == std::ssize(got) && count(want) == std::ssize(want) &&
         compareResults(got, want, tolerance).withinTolerance;
}

}  // namespace

std::optional<ModelRun> runSelectingAlike(const Graph& before, const Graph& after,
                                          const std::vector<Sample>& samples,
                                          const Tolerance& tolerance) {
  Counterparts operands;
  Counterparts results;
  for (const GraphNode& node : after.nodes()) {
    if (!node.is("TopK") && !node.is("NonMaxSuppression")) continue;
    const auto old = std::find_if(before.nodes().begin(), before.nodes().end(),
                                  [&](const GraphNode& other) { return isSameLayer(node, other); });
    if (old == before.nodes().end()) continue;
    operands.add(old->inputs(), node.inputs());
    results.add(old->outputs(), node.outputs());
  }
  if (results.after.empty()) return std::nullopt;

  const size_t count = operands.after.size();
  Counterparts targets = operands;
  targets.add(results.before, after.outputs());
  std::vector<Tensors> want(count);
  std::vector<Tensors> got(count);
  ModelRun run{std::vector<Tensors>(after.outputs().size())};
  for (const Sample& sample : samples) {
    const Tensors old =
        evaluate(targets.before, bindingsOf(before, sample), {.wide = true}).results;
    Bindings held = bindingsOf(after, sample);
    for (size_t i = 0; i < results.after.size(); ++i) {
      if (old[count + i]) held[results.after[i]] = old[count + i];
    }
    const Tensors now = evaluate(targets.after, std::move(held), {.wide = true}).results;
    for (size_t i = 0; i < count; ++i) {
      want[i].push_back(old[i]);
      got[i].push_back(now[i]);
    }
    for (size_t i = 0; i < run.outputs.size(); ++i) {
      if (now[count + i]) run.outputs[i].push_back(now[count + i]);
    }
  }
  for (size_t i = 0; i < count; ++i) {
    if (!agree(got[i], want[i], tolerance)) return std::nullopt;
  }
  for (Tensors& output : run.outputs) {
    if (output.size() != samples.size()) output.clear();
  }
  return run;
}

}  // namespace ceras
