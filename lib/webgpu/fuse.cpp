// Generates one shader for a run of element-wise steps, such as the body of a custom activation.
#include <algorithm>
#include <set>

#include "ir/dtype.hpp"
#include "plan/names.hpp"
#include "plan/walk.hpp"
#include "support/checked.hpp"
#include "support/text.hpp"
#include "webgpu/dispatch.hpp"

namespace ceras::webgpu {
namespace {

using plan::Array;
using plan::Step;

std::string conversion(DType from, DType to, const std::string& v) {
  if (to == DType::Bool) return fmt::format("i32({} != 0)", v);
  if (to == DType::Float16) return fmt::format("toFloat16(f32({}))", v);
  if (to == DType::BFloat16) return fmt::format("toBFloat16(f32({}))", v);
  if (isFloat(to)) return fmt::format("f32({})", v);
  const int bits = bitsOf(to);
  if (bits >= 32) {
    const std::string whole = isFloat(from) ? fmt::format("truncated({})", v) : v;
    return isSigned(to) ? whole : fmt::format("notNegative({})", whole);
  }
  const int least = isSigned(to) ? -(1 << (bits - 1)) : 0;
  const int range = (1 << bits) - 1;
  if (isFloat(from)) return fmt::format("i32(clamp({}, {}, {}))", v, least, least + range);
  return fmt::format("((({0} - ({1})) & {2}) + ({1}))", v, least, range);
}

class Generator {
 public:
  explicit Generator(const Step& last) : result_(last.outputs[0]), walked_{result_} {}

  /// `steps` end with the last one.
  Dispatch generate(std::span<const Step> steps, const Limits& limits) {
    std::string value;
    for (const Step& step : steps) {
      std::vector<std::string> operands;
      for (const Array& x : step.inputs) operands.push_back(operand(x));
      value = define(std::visit([&](const auto& work) { return expression(work, step, operands); },
                                step.work));
      computed_[step.outputs[0].buffer.get()] = value;
    }
    const plan::Walk walk(walked_, result_.order());
    std::string addresses = fmt::format(
        "  var rest = index;\n  if (index >= u32({})) {{ return; }}\n", word(result_.size()));
    for (int axis = walk.loops.count - 1; axis > 0; --axis) {
      addresses += fmt::format("  let i{0} = i32(rest % u32({1}));\n  rest /= u32({1});\n", axis,
                               word(walk.loops.sizes[axis]));
    }
    addresses += "  let i0 = i32(rest);\n";
    for (size_t i = 0; i < walked_.size(); ++i) {
      addresses += fmt::format("  let at{} = {}", i, word(walked_[i].offset));
      for (int axis = 0; axis < walk.loops.count; ++axis)
        addresses += fmt::format(" + i{} * {}", axis, word(walk.strides[i][axis]));
      addresses += ";\n";
    }
    dispatch_.outputs = {result_.buffer};
    dispatch_.groups = foldedGroups(ceilDiv(result_.size(), kThreads), limits);
    dispatch_.source =
        builtinSource("", fmt::format("{}@compute @workgroup_size(kThreads)\nfn main(place: Place) "
                                      "{{\n  let index = indexOf(place);\n{}{}"
                                      "  y[at0] = bitcast<u32>({});\n}}\n",
                                      bindings(), addresses, statements_, value));
    return std::move(dispatch_);
  }

 private:
  /// Numbers go into the uniform, so that layers of one kind share a pipeline.
  std::string word(int64_t integer) { return nameLast(dispatch_.uniform.add({integer})); }
  std::string real(float number) {
    return fmt::format("bitcast<f32>({})", nameLast(dispatch_.uniform.addReal(number)));
  }
  static std::string nameLast(const Words& words) {
    const size_t index = words.all().size() - 1;
    return fmt::format("p[{}][{}]", index / 4, index % 4);
  }

  std::string define(const std::string& expression) {
    std::string name = fmt::format("v{}", values_++);
    statements_ += fmt::format("  let {} = {};\n", name, expression);
    return name;
  }

  std::string operand(const Array& x) {
    if (const auto known = computed_.find(x.buffer.get()); known != computed_.end())
      return known->second;
    if (x.isConstant() && x.buffer->count == 1) {
      const Tensor held = toDevice(x.buffer->elements);
      return isFloat(x.dtype()) ? real(held.values<float>()[0]) : word(held.values<int64_t>()[0]);
    }
    std::vector<BufferRef>& inputs = dispatch_.inputs;
    const auto binding = std::find(inputs.begin(), inputs.end(), x.buffer) - inputs.begin();
    if (binding == std::ssize(inputs)) inputs.push_back(x.buffer);
    walked_.push_back(x.expanded(result_.shape));
    return define(fmt::format("x{}[at{}]", binding, walked_.size() - 1));
  }

  template <class Work>
  std::string expression(const Work& work, const Step& step, const std::vector<std::string>& v) {
    const std::string_view type = scalarOf(step.outputs[0].dtype());
    if constexpr (std::is_same_v<Work, kernels::Convert>) {
      return conversion(step.inputs[0].dtype(), step.outputs[0].dtype(), v[0]);
    } else if constexpr (std::is_same_v<Work, kernels::Activate>) {
      const std::string alpha = real(work.activation.alpha);
      return fmt::format("activate{}({}, {}, {})", plan::nameOf(work.activation.kind), v[0], alpha,
                         real(work.activation.beta));
    } else if constexpr (std::is_same_v<Work, kernels::Unary>) {
      return fmt::format("{}{}({})", type, plan::nameOf(work.function), v[0]);
    } else if constexpr (std::is_same_v<Work, kernels::Binary>) {
      if (type == "i32" && work.operation == kernels::Binary::Pow)
        fail<Unsupported>("there is no shader for powers of integers");
      return fmt::format("{}{}({}, {})", type, plan::nameOf(work.operation), v[0], v[1]);
    } else if constexpr (std::is_same_v<Work, kernels::Choose>) {
      return fmt::format("select({}, {}, {} != 0)", v[2], v[1], v[0]);
    } else {
      return v[0];
    }
  }

  std::string bindings() const {
    const size_t count = dispatch_.inputs.size();
    std::string text;
    for (size_t i = 0; i < count; ++i)
      text += fmt::format("@group(0) @binding({0}) var<storage, read> x{0}: array<{1}>;\n", i,
                          scalarOf(dispatch_.inputs[i]->dtype));
    return text + fmt::format(
                      "@group(0) @binding({}) var<storage, read_write> y: array<u32>;\n"
                      "@group(0) @binding({}) var<uniform> p: array<vec4i, {}>;\n",
                      count, count + 1, (dispatch_.uniform.all().size() + 3) / 4);
  }

  Array result_;
  /// The result, and then each array that is read.
  plan::Arrays walked_;
  Dispatch dispatch_{"an element-wise shader"};
  std::unordered_map<const plan::Buffer*, std::string> computed_;
  std::string statements_;
  int values_ = 0;
};

/// Whether all that reads the result of `step` is among `later`, and reads it where it is computed.
bool onlyFeeds(const Step& step, std::span<const Step> later, size_t readers) {
  const Array& y = step.outputs[0];
  const Ints& shape = later.back().outputs[0].shape;
  if (y.buffer->kind != plan::Buffer::Scratch || y.buffer->count != y.size() || readers == 0)
    return false;
  if (y.rank() > std::ssize(shape)) return false;
  for (int64_t axis = 1; axis <= y.rank(); ++axis) {
    const int64_t size = y.shape[y.rank() - axis];
    if (size != 1 && size != shape[shape.size() - axis]) return false;
  }
  for (const Step& reader : later) {
    for (const Array& x : reader.inputs) {
      if (x.buffer == y.buffer && x.expanded(shape) == y.expanded(shape)) --readers;
    }
  }
  return readers == 0;
}

}  // namespace

bool isElementwise(const Step& step) {
  return std::visit(
      []<class Work>(const Work&) {
        return std::is_same_v<Work, kernels::Convert> || std::is_same_v<Work, kernels::Activate> ||
               std::is_same_v<Work, kernels::Unary> || std::is_same_v<Work, kernels::Binary> ||
               std::is_same_v<Work, kernels::Choose> || std::is_same_v<Work, kernels::Copy>;
      },
      step.work);
}

Dispatch fuseElementwise(std::span<const Step>& steps,
                         const std::unordered_map<const plan::Buffer*, size_t>& readers,
                         const Limits& limits) {
  constexpr size_t kMostSteps = 200;
  constexpr size_t kOtherBindings = 2;  // The result and the fault flag.
  const auto fits = [&](std::span<const Step> run) {
    std::set<const plan::Buffer*> bound;
    for (const Step& step : run) {
      for (const Array& x : step.inputs) {
        if (!x.isConstant() || x.buffer->count > 1) bound.insert(x.buffer.get());
      }
    }
    for (const Step& step : run) bound.erase(step.outputs[0].buffer.get());
    return bound.size() + kOtherBindings <= limits.storageBuffers;
  };
  size_t count = 1;
  for (; count < std::min(steps.size(), kMostSteps); ++count) {
    const Step& earlier = steps[steps.size() - count - 1];
    const auto reads = readers.find(earlier.outputs[0].buffer.get());
    if (!isElementwise(earlier) || reads == readers.end() ||
        !onlyFeeds(earlier, steps.last(count), reads->second) || !fits(steps.last(count + 1)))
      break;
  }
  const std::span<const Step> run = steps.last(count);
  steps = steps.first(steps.size() - count);
  return Generator(run.back()).generate(run, limits);
}

}  // namespace ceras::webgpu
