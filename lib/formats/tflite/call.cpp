#include "formats/tflite/call.hpp"

#include <algorithm>
#include <cmath>

#include "eval/evaluator.hpp"
#include "ops/common.hpp"
#include "support/files.hpp"

namespace ceras::tflite {
namespace {

using ops::Activation;

int64_t offsetOf(const TensorInfo& tensor) { return tensor.dtype == DType::UInt8 ? 128 : 0; }

std::optional<Activation> activationOf(Fused fused) {
  switch (fused) {
    case Fused::Relu: return Activation{Activation::Relu};
    case Fused::ReluAroundZero: return Activation{Activation::Clip, -1, 1};
    case Fused::Relu6: return Activation{Activation::Clip, 0, 6};
    case Fused::Tanh: return Activation{Activation::Tanh};
    default: return std::nullopt;
  }
}

}  // namespace

bool isQuantized(const TensorInfo& tensor) {
  if (tensor.dtype == DType::Int16 && !tensor.scales.empty())
    fail<Unsupported>("the tensor '{}' has 16 bits, and only models of 8 are read", tensor.name);
  return !tensor.scales.empty() && (tensor.dtype == DType::Int8 || tensor.dtype == DType::UInt8);
}

Grid gridOf(const TensorInfo& tensor) {
  if (!isQuantized(tensor) || tensor.scales.size() != 1)
    fail("the tensor '{}' must be int8 or uint8, with one scale", tensor.name);
  const auto [least, most] = rangeOf(tensor.dtype);
  const auto zero = static_cast<double>(tensor.zeros[0]);
  if (!(tensor.scales[0] > 0 && std::isfinite(tensor.scales[0]) && zero >= least && zero <= most))
    fail("the tensor '{}' has the scale {} and the zero point {}", tensor.name, tensor.scales[0],
         zero);
  return {tensor.scales[0], tensor.zeros[0] - offsetOf(tensor)};
}

Call::Call(const Operator& source, File& file, TermBuilder& builder, std::map<int64_t, Term>& terms)
    : op(source), options(source.options), build(builder), file_(file), terms_(terms) {}

TensorInfo Call::info(size_t input) const {
  if (!has(input)) fail("it lacks input {}", input + 1);
  return file_.tensor(op.inputs[input]);
}

TensorInfo Call::resultInfo(size_t output) const {
  if (output >= op.outputs.size()) fail("it lacks output {}", output + 1);
  return file_.tensor(op.outputs[output]);
}

void Call::expectFloats() const {
  if (info(0).dtype != DType::Float32)
    fail<Unsupported>("it is supported in float32, and not in {}", nameOf(info(0).dtype));
}

Term Call::input(size_t index) const {
  const TensorInfo own = info(index);
  if (const auto known = terms_.find(op.inputs[index]); known != terms_.end()) return known->second;
  if (!own.isConstant) fail("nothing before it computes '{}'", own.name);
  file_.spend(own.bytes.size());
  Tensor tensor = Tensor::copyOf(own.dtype, own.shape, asBytes(own.bytes));
  if (own.dtype == DType::UInt8 && isQuantized(own)) {
    Ints numbers = tensor.values<int64_t>();
    for (int64_t& number : numbers) number -= offsetOf(own);
    tensor = Tensor::of(own.shape, numbers).as(DType::Int8);
  }
  return terms_[op.inputs[index]] = {build.model().graph.addWeight(own.name, tensor),
                                     plan::rowMajor(tensor.rank())};
}

Tensor Call::constant(size_t index) const {
  const Value* value = build.plain(input(index)).value;
  if (isComputable(value))
    file_.spend(byteSize(value->type().dtype, product(value->type().dims())));
  Tensor tensor = constantOf(value);
  if (!tensor) fail<Unsupported>("its input '{}' must be a constant", info(index).name);
  return tensor;
}

int64_t Call::integer(size_t index) const {
  const Ints numbers = ints(index);
  if (numbers.size() != 1) fail("its input '{}' must be one number", info(index).name);
  return numbers[0];
}

Tensor Call::floats(size_t index) const {
  const TensorInfo own = info(index);
  const Tensor tensor = constant(index);
  if (own.scales.empty() || isFloat(own.dtype)) return tensor.as(DType::Float32);
  const int64_t axis =
      own.scales.size() > 1 && tensor.rank() > 1 ? ops::normalizeAxis(own.axis, tensor.rank()) : 0;
  if (own.scales.size() > 1 &&
      (tensor.rank() == 0 || tensor.shape()[axis] != std::ssize(own.scales)))
    fail("the scales of '{}' do not fit its shape", own.name);
  const int64_t run =
      ops::productOf(tensor.shape(), std::min(axis + 1, tensor.rank()), tensor.rank());
  std::vector<float> reals = tensor.values<float>();
  for (size_t i = 0; i < reals.size(); ++i) {
    const size_t at = i / run % own.scales.size();
    reals[i] =
        (reals[i] - (static_cast<float>(own.zeros[at]) - static_cast<float>(offsetOf(own)))) *
        own.scales[at];
  }
  return Tensor::of(tensor.shape(), reals);
}

Fused Call::fused(int field) const {
  const auto kind = static_cast<Fused>(options.number<int8_t>(field));
  if (kind < Fused::None || kind > Fused::Tanh ||
      (kind == Fused::Tanh && isQuantized(resultInfo())))
    fail<Unsupported>("its fused activation number {} is not supported", static_cast<int>(kind));
  return kind;
}

Attrs Call::integerAttrs(const Ints& inputs, Fused activation, Attrs attrs) const {
  std::vector<Grid> grids(inputs.size());
  std::ranges::transform(inputs, grids.begin(), [&](int64_t index) { return grid(index); });
  Grid::storeInputs(grids, attrs);
  const Grid own = gridOf(resultInfo());
  own.store(attrs);
  const auto nearest = [&](float real) {
    return static_cast<int64_t>(std::clamp<float>(
        std::round(real / own.scale) + static_cast<float>(own.zero), INT8_MIN, INT8_MAX));
  };
  const std::optional<Activation> function = activationOf(activation);
  const bool clips = function && function->kind == Activation::Clip;
  attrs.set("min", nearest(clips ? function->alpha : function ? 0 : -INFINITY));
  attrs.set("max", nearest(clips ? function->beta : INFINITY));
  if (function) ops::setFunction(attrs, *function);
  return attrs;
}

Term Call::lookUp(const Term& x, const TensorInfo& from, const TensorInfo& to,
                  const std::function<int64_t(int64_t)>& entry,
                  const std::optional<Activation>& function) const {
  Ints entries(256);
  for (int64_t i = 0; i < std::ssize(entries); ++i)
    entries[i] = std::clamp<int64_t>(entry(i + INT8_MIN + offsetOf(from)) - offsetOf(to), INT8_MIN,
                                     INT8_MAX);
  Attrs attrs;
  Grid::storeInputs({gridOf(from)}, attrs);
  gridOf(to).store(attrs);
  if (function) ops::setFunction(attrs, *function);
  return build.map("IntTable", x,
                   {build.constant(Tensor::ofInts(entries).as(DType::Int8), "table")}, attrs);
}

Term Call::activated(const Term& y, Fused activation) const {
  const std::optional<Activation> function = activationOf(activation);
  if (!function) return y;
  if (!isQuantized(resultInfo()))
    return build.map(std::string(ops::infoOf(*function).op), y, {}, ops::attrsOf(*function));
  const Attrs bounds = integerAttrs({}, activation);
  const TensorInfo own = resultInfo();
  return lookUp(
      y, own, own,
      [&](int64_t q) {
        return std::clamp(q - offsetOf(own), bounds.integer("min"), bounds.integer("max")) +
               offsetOf(own);
      },
      function);
}

void Call::give(const Term& y, size_t output) const {
  const TensorInfo own = resultInfo(output);
  const TensorType& type = y.value->type();
  if (type.dtype != (isQuantized(own) ? DType::Int8 : own.dtype))
    fail("the file says that '{}' is {}, and it is {}", own.name, nameOf(own.dtype),
         nameOf(type.dtype));
  // The file's shapes are not compared, since TFLite computes them anew too.
  if (!type.isStatic()) fail<Unsupported>("the size of '{}' depends on the data", own.name);
  Term known = y;
  if (isComputable(y.value) && y.value->producer()) {
    file_.spend(byteSize(type.dtype, product(type.dims())));
    if (const Tensor tensor = constantOf(y.value))
      known.value = build.model().graph.addWeight(own.name, tensor);
  }
  if (!terms_.emplace(op.outputs[output], known).second) fail("'{}' is computed twice", own.name);
}

void Call::giveMoved(const Term& y, size_t output, size_t source) const {
  const TensorInfo from = info(source);
  const TensorInfo to = resultInfo(output);
  const bool differs = isQuantized(from) && isQuantized(to) && gridOf(from) != gridOf(to);
  give(differs ? lookUp(y, from, to, std::identity()) : y, output);
}

}  // namespace ceras::tflite
