#include "runtime/circuit_recorder.hpp"

#include <algorithm>
#include <utility>

#include "ops/bind.hpp"
#include "ops/integer.hpp"
#include "ops/window.hpp"

namespace ceras {

void CircuitRecorder::record(const std::string& layer, const Node& node,
                             const plan::Arrays& operands, const plan::Arrays& results) {
  plan::Circuit::Operation operation{layer, layerType(node), node.attrs()};
  const bool slides = node.attrs().has("kernel_shape") && !node.type().ends_with("ConvTranspose");
  if (const auto window = slides ? ops::Window::of(node) : std::nullopt) {
    operation.attrs.set("pads", window->pads);
    operation.attrs.set("auto_pad", std::string("NOTSET"));
  }
  for (const plan::Array& x : operands) {
    plan::Circuit::Operand operand{x};
    const auto source = std::find(results_.rbegin(), results_.rend(), x);
    if (x && source != results_.rend()) {
      operand.source = results_.rend() - source - 1;
    } else if (x) {
      const size_t index = operation.operands.size();
      if (ops::hasAccumulator(node) && index >= 2)
        operand.array =
            build_.cast(x.expanded(operands[2].shape),
                        ops::listTypeOf(index, node.attrs().integer("accumulator_bits")));
      operand.array = build_.operandOf(circuit_.call, operand.array);
      inputs_.push_back(operand.array);
    }
    operation.operands.push_back(std::move(operand));
  }
  circuit_.operations.push_back(std::move(operation));
  results_.push_back(results[0]);
}

plan::Arrays CircuitRecorder::forStandIn(plan::Arrays operands) {
  for (plan::Array& x : operands) {
    if (!circuit_.call.strided || x.isConstant() || std::ranges::count(results_, x) > 0) continue;
    const plan::Array own = plan::Builder::fresh(x.dtype(), x.shape, x.order());
    build_.copy(std::exchange(x, own), own);
  }
  return operands;
}

plan::Arrays CircuitRecorder::finish(const plan::Arrays& results, bool standIn) {
  plan::Arrays outputs;
  for (const plan::Array& y : results) {
    outputs.push_back(plan::Builder::fresh(y.dtype(), y.shape, circuit_.call.orderOf(y)));
    build_.copy(y, outputs.back());
  }
  if (!standIn) build_.steps().resize(firstStep_);
  circuit_.standIn = build_.steps().size() - firstStep_;
  build_.steps().push_back({std::move(circuit_), inputs_, outputs});
  return outputs;
}

}  // namespace ceras
