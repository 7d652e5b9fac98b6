// The one model of how many bytes a layer's operands take. For a float model that will be
// quantized it gives those of the integers, so whoever plans for a circuit need not know how.
#pragma once

#include <map>

#include "ir/model.hpp"
#include "quant/arithmetic.hpp"

namespace ceras::quant {

class SizeModel {
 public:
  /// Every tensor stays as it is.
  SizeModel() = default;
  /// Every layer becomes integers.
  explicit SizeModel(const Arithmetic& arithmetic) : arithmetic_(arithmetic) {}
  /// The same, except for the layers that --quantize leaves in float.
  SizeModel(const Arithmetic& arithmetic, const Model& model,
            const std::vector<std::string>& keepFloat);

  bool isOfIntegers() const { return arithmetic_.has_value(); }
  /// The first is for layers with weights, and the second also for those without. One of those may
  /// yet come to lie before a layer with weights, and then become integers.
  bool keepsInFloat(const std::string& layer) const {
    return staysFloat(layer) && floats_->at(layer);
  }
  bool staysFloat(const std::string& layer) const { return floats_ && floats_->contains(layer); }
  /// For one that isOfIntegers().
  DType activationType() const {
    return arithmetic_->activationBits > 8 ? DType::Int16 : DType::Int8;
  }

  /// Of one element of an activation. Integers take whole bytes.
  int64_t elementBits(const Value& value) const;
  int64_t elementBytes(const Value& value) const;
  int64_t weightBytes(const Value& weight) const;
  /// Of one entry of a linear layer's bias, multipliers and shifts. Empty if it is of floats.
  Ints listBytesOf(const Node& layer) const;
  /// For an activation that becomes integers: the bytes of its table, or 0 if it only clamps.
  std::optional<int64_t> tableBytesOf(const Node& layer) const;

 private:
  std::optional<Arithmetic> arithmetic_;
  /// Whether each has weights.
  std::shared_ptr<const std::map<std::string, bool>> floats_;
};

}  // namespace ceras::quant
