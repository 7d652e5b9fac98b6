// What the library needs to know about element types, beyond ceras/tensor.hpp.
#pragma once

#include <string_view>

#include "ceras/tensor.hpp"

namespace ceras {

inline constexpr int64_t kMaxRank = 32;
inline constexpr int64_t kMaxDim = int64_t{1} << 48U;

/// The inverse of nameOf, in any letter case. Throws Error, with a suggestion, for other names.
DType parseDType(std::string_view name);
/// Whether Tensor::as converts from and to this type.
inline bool isNumeric(DType dtype) {
  return isFloat(dtype) || isInteger(dtype) || dtype == DType::Bool;
}
/// Nothing is known of such a type, so a tensor of it is only bytes.
bool isFromNewerOnnx(DType dtype);
bool isSigned(DType dtype);
/// The least and the greatest value of an integer type or bool; rounded for 64 bits.
std::pair<double, double> rangeOf(DType dtype);
/// The distance from 1 to the next number of a floating-point type.
double epsilonOf(DType dtype);
/// Whether every value of `from` is also a value of `to`.
bool castIsLossless(DType from, DType to);
int64_t byteSize(DType dtype, int64_t elements);

/// Throws Error unless every dimension is in range, and so is their product.
void checkShape(const Shape& shape);
/// The number of elements of a valid shape; throws Error for any other.
int64_t elementCount(const Ints& shape);
/// Such as "batchx3x224x224", with `separator` between the dimensions.
std::string shapeText(const Shape& shape, std::string_view separator);
/// Whether both shapes are certainly equal.
bool sameShape(const TensorType& a, const TensorType& b);
/// Whether the two types cannot describe one value.
bool contradicts(const TensorType& a, const TensorType& b);

/// Converts `count` elements as ONNX's Cast does. Neither pointer need be aligned.
void convertElements(DType from, const void* source, DType to, void* destination, int64_t count);

}  // namespace ceras
