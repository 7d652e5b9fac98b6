// The one model of how many bytes a layer's operands take. For a float model that will be
// quantized it gives those of the integers, so whoever plans for a circuit need not know how.
#pragma once

#include <set>

#include "ir/model.hpp"
#include "quant/arithmetic.hpp"

namespace ceras::quant {

class SizeModel {
 public:
  /// Every tensor stays as it is.
  SizeModel() = default;
  /// Every layer becomes integers.
  explicit SizeModel(const Arithmetic& arithmetic) : arithmetic_(arithmetic) {}
  /// The same, except for the layers with weights that --quantize leaves in float.
  SizeModel(const Arithmetic& arithmetic, const Model& model,
            const std::vector<std::string>& keepFloat);

  bool isOfIntegers() const { return arithmetic_.has_value(); }
  bool keepsInFloat(const std::string& layer) const { return floats_.contains(layer); }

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
  std::set<std::string> floats_;
};

}  // namespace ceras::quant
