// Shorthands for spelling a long computation in float32 as a patch.
#pragma once

#include "ceras/pass.hpp"

namespace ceras::ops {

class PatchWriter : public Patch {
 public:
  Ref number(double value) { return constant(Tensor::scalar(DType::Float32, value)); }
  Ref numbers(const Ints& shape, const std::vector<float>& values) {
    return constant(Tensor::of(shape, values));
  }
  Ref ints(const Ints& values) { return constant(Tensor::ofInts(values)); }

  Ref cast(Ref x, DType dtype) { return add("Cast", {x}, {{"to", static_cast<int64_t>(dtype)}}); }
  Ref reshape(Ref x, const Ints& shape) { return add("Reshape", {x, ints(shape)}); }
  Ref transpose(Ref x, const Ints& order) { return add("Transpose", {x}, {{"perm", order}}); }
  Ref concat(const Refs& parts, int64_t axis) { return add("Concat", parts, {{"axis", axis}}); }
  Ref gather(Ref x, int64_t axis, Ref indices) {
    return add("Gather", {x, indices}, {{"axis", axis}});
  }
  Ref slice(Ref x, int64_t axis, int64_t first, int64_t end) {
    return add("Slice", {x}, {{"axes", Ints{axis}}, {"starts", Ints{first}}, {"ends", Ints{end}}});
  }
  Ref reduce(const char* type, Ref x, int64_t axis, bool keepsAxis) {
    return add(type, {x}, {{"axes", Ints{axis}}, {"keepdims", int64_t{keepsAxis}}});
  }
  Ref scaled(Ref x, Ref factor, Ref shift) { return add("Add", {add("Mul", {x, factor}), shift}); }
  Ref within(Ref x, Ref least, Ref most) { return add("Min", {add("Max", {x, least}), most}); }
};

}  // namespace ceras::ops
