// Has a convolution apply the table that follows it, while its results are still in the cache.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "plan/plan.hpp"

namespace ceras::plan {
void fuseLookups(Plan& plan) {
  std::unordered_map<const Buffer*, int64_t> readers;
  for (const Step& step : plan.steps) {
    for (const Array& x : step.inputs) ++readers[x.buffer.get()];
  }
  std::vector<std::string_view> units;  // Of each step, so that a profile charges the right one.
  for (const Layer& layer : plan.layers) units.resize(layer.end, layer.unit);
  units.resize(plan.steps.size());
  std::vector<bool> dropped(plan.steps.size());
  std::unordered_set<std::shared_ptr<Buffer>> gone;
  for (size_t i = 1; i < plan.steps.size(); ++i) {
    const Step& step = plan.steps[i];
    Step& conv = plan.steps[i - 1];
    const auto* lookup = std::get_if<kernels::Lookup>(&step.work);
    if (!lookup || lookup->entries != 256 || lookup->to != kernels::Type::Int8 ||
        !std::holds_alternative<kernels::IntegerConv>(conv.work) || units[i] != units[i - 1])
      continue;
    const std::shared_ptr<Buffer> x = step.inputs[0].buffer;
    if (conv.outputs[0].buffer != x || x->kind != Buffer::Scratch || x->count != lookup->count ||
        readers[x.get()] != 1)
      continue;
    gone.insert(x);
    conv.inputs[3] = step.inputs[1];
    conv.outputs = step.outputs;
    dropped[i] = true;
  }
  dropSteps(plan, dropped);
  for (Layer& layer : plan.layers)
    std::erase_if(layer.results, [&](const Port& y) { return gone.contains(y.array.buffer); });
}

}  // namespace ceras::plan
