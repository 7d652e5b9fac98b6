#include "plan/plan.hpp"

#include <algorithm>
#include <stdexcept>

#include "ir/dtype.hpp"
#include "support/text.hpp"

namespace ceras::plan {
namespace {

struct Executor {
  kernels::Context& context;
  const Step& step;
  std::span<void* const> at;

  void operator()(const kernels::Convert& work) const { convert(context, work, at[0], at[1]); }
  void operator()(const kernels::Activate& work) const { activate(context, work, at[0], at[1]); }
  void operator()(const kernels::Unary& work) const { unary(context, work, at[0], at[1]); }
  void operator()(const kernels::Binary& work) const { binary(context, work, at[0], at[1], at[2]); }
  void operator()(const kernels::Choose& work) const {
    choose(context, work, at[0], at[1], at[2], at[3]);
  }
  void operator()(const kernels::Copy& work) const { copy(context, work, at[0], at[1]); }
  void operator()(const kernels::Take& work) const { take(context, work, at[0], at[1], at[2]); }
  void operator()(const kernels::Locate& work) const { locate(context, work, at[0], at[1]); }
  void operator()(const kernels::Scatter& work) const {
    scatter(context, work, at[0], at[1], at[2], at[3]);
  }
  void operator()(const kernels::Sort& work) const { sort(context, work, at[0], at[1]); }
  void operator()(const kernels::Scan& work) const { scan(context, work, at[0], at[1]); }
  void operator()(const kernels::Reduce& work) const { reduce(context, work, at[0], at[1]); }
  void operator()(const kernels::Softmax& work) const { softmax(context, work, at[0], at[1]); }
  void operator()(const kernels::Pack& work) const { pack(context, work, at[0], at[1], at[2]); }
  void operator()(const kernels::Conv& work) const {
    context.reserve(scratchBytes(work));
    conv(context, work, at[0], at[1], at[2]);
  }
  void operator()(const kernels::Slide& work) const {
    slide(context, work, at[0], at[1], at[2], at[3]);
  }
  void operator()(const kernels::Overlap& work) const {
    overlap(context, work, at[0], at[1], at[2]);
  }
  void operator()(const kernels::Warp& work) const { warp(context, work, at[0], at[1], at[2]); }
  void operator()(const kernels::Rescale& work) const {
    rescale(context, work, at[0], at[1], at[2], at[3], at[4]);
  }
  void operator()(const kernels::Combine& work) const {
    combine(context, work, at[0], at[1], at[2]);
  }
  void operator()(const kernels::Lookup& work) const { lookup(context, work, at[0], at[1], at[2]); }
  void operator()(const kernels::IntegerConv& work) const {
    integerConv(context, work, at[0], at[1], at[2], at[3], at[4]);
  }
  void operator()(const kernels::Peak& work) const { peak(context, work, at[0], at[1]); }
  void operator()(const kernels::IntegerSoftmax& work) const {
    integerSoftmax(context, work, at[0], at[1], at[2]);
  }
  void operator()(const kernels::Total& work) const { total(context, work, at[0], at[1]); }
  void operator()(const kernels::Quantize& work) const { quantize(context, work, at[0], at[1]); }
  void operator()(const kernels::Dequantize& work) const {
    dequantize(context, work, at[0], at[1]);
  }
  void operator()(const kernels::Frame& work) const {
    context.reserve(scratchBytes(work));
    frame(context, work, at[0], at[1]);
  }
  void operator()(const kernels::Boxes& work) const {
    context.reserve(scratchBytes(work));
    findBoxes(context, work, at.data(), at[step.inputs.size()]);
  }
  void operator()(const Circuit& /*circuit*/) const {}
  void operator()(const ShaderCall& /*call*/) const { fail<Unsupported>("it runs only on WebGPU"); }

  void operator()(const Host& host) const {
    std::vector<Tensor> operands;
    for (const Array& x : step.inputs) {
      const auto* start = static_cast<const std::byte*>(at[operands.size()]);
      operands.push_back(
          x ? Tensor(x.dtype(), x.shape, std::span(start, byteSize(x.dtype(), x.size())), nullptr)
            : Tensor());
    }
    const std::vector<Tensor> results = host.run(operands);
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      if (!results[i]) fail<Unsupported>("output {} has no kernel", i + 1);
      std::copy(results[i].bytes().begin(), results[i].bytes().end(),
                static_cast<std::byte*>(at[operands.size() + i]));
    }
  }
};

}  // namespace

bool Step::mayRefuse() const {
  using kernels::Binary;
  const auto* binary = std::get_if<Binary>(&work);
  const bool divides = binary && binary->type == kernels::Type::Int64 &&
                       (binary->operation == Binary::Div || binary->operation == Binary::Rem ||
                        binary->operation == Binary::Mod);
  return divides || std::holds_alternative<Host>(work) ||
         std::holds_alternative<kernels::Locate>(work) ||
         (std::holds_alternative<kernels::Take>(work) && !inputs[1].isConstant());
}

size_t Plan::scratchBytes() const {
  size_t bytes = 0;
  const auto note = [&](const auto& work) {
    if constexpr (requires { kernels::scratchBytes(work); })
      bytes = std::max(bytes, kernels::scratchBytes(work));
  };
  for (const Step& step : steps) std::visit(note, step.work);
  return bytes;
}

void dropSteps(Plan& plan, const std::vector<bool>& dropped) {
  std::vector<Step> steps;
  std::vector<size_t> ends{0};
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    if (auto* circuit = std::get_if<Circuit>(&plan.steps[i].work))
      circuit->standIn = steps.size() - ends[i - circuit->standIn];
    if (!dropped[i]) steps.push_back(std::move(plan.steps[i]));
    ends.push_back(steps.size());
  }
  plan.steps = std::move(steps);
  for (Layer& layer : plan.layers) layer.end = ends[layer.end];
}

void execute(kernels::Context& context, const Step& step, std::span<void* const> addresses) {
  try {
    std::visit(Executor{context, step, addresses}, step.work);
  } catch (const std::domain_error& error) {
    fail("{}", error.what());
  }
}

}  // namespace ceras::plan
