#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

#include "ir/dtype.hpp"
#include "support/checked.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

struct DTypeFacts {
  std::string_view name;
  int bits = 0;
  /// Binary digits that it holds exactly, for the types that Tensor::as converts.
  int digits = 0;
};

// Indexed by ONNX's number.
constexpr std::array<DTypeFacts, 29> kDTypes = {{
    {"unknown"},           {"float32", 32, 24}, {"uint8", 8, 8},
    {"int8", 8, 7},        {"uint16", 16, 16},  {"int16", 16, 15},
    {"int32", 32, 31},     {"int64", 64, 63},   {"string"},
    {"bool", 8, 1},        {"float16", 16, 11}, {"float64", 64, 53},
    {"uint32", 32, 32},    {"uint64", 64, 64},  {"complex64", 64},
    {"complex128", 128},   {"bfloat16", 16, 8}, {"float8e4m3fn", 8},
    {"float8e4m3fnuz", 8}, {"float8e5m2", 8},   {"float8e5m2fnuz", 8},
    {"uint4", 4},          {"int4", 4},         {"float4e2m1", 4},
    {"float8e8m0", 8},     {"uint2", 2},        {"int2", 2},
    {"float6e2m3", 6},     {"float6e3m2", 6},
}};

DTypeFacts factsOf(DType dtype) {
  const auto index = static_cast<size_t>(dtype);
  return index < kDTypes.size() ? kDTypes[index] : DTypeFacts{};
}

}  // namespace

std::string nameOf(DType dtype) {
  const std::string_view name = factsOf(dtype).name;
  return name.empty() ? fmt::format("type {}", static_cast<int>(dtype)) : std::string(name);
}

DType parseDType(std::string_view name) {
  const std::string wanted = lowered(name);
  std::vector<std::string> names;
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    if (kDTypes[i].name == wanted) return static_cast<DType>(i);
    names.emplace_back(kDTypes[i].name);
  }
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): four digits fit.
  if (int number = 0; std::sscanf(wanted.c_str(), "type %4d", &number) == 1 &&
                      isFromNewerOnnx(static_cast<DType>(number)))
    return static_cast<DType>(number);
  if (wanted == "float") return DType::Float32;
  if (wanted == "double") return DType::Float64;
  fail("unknown dtype '{}'{}", name, suggestion(name, names));
}

bool isFromNewerOnnx(DType dtype) { return static_cast<int64_t>(dtype) >= std::ssize(kDTypes); }

int bitsOf(DType dtype) { return factsOf(dtype).bits; }

bool isFloat(DType dtype) {
  return dtype == DType::Float32 || dtype == DType::Float64 || dtype == DType::Float16 ||
         dtype == DType::BFloat16;
}

bool isInteger(DType dtype) { return factsOf(dtype).digits > 1 && !isFloat(dtype); }

bool isSigned(DType dtype) {
  return dtype != DType::Bool && factsOf(dtype).digits < factsOf(dtype).bits;
}

std::pair<double, double> rangeOf(DType dtype) {
  const double count = std::ldexp(1.0, factsOf(dtype).digits);
  return {isSigned(dtype) ? -count : 0, count - 1};
}

double epsilonOf(DType dtype) { return std::ldexp(1.0, 1 - factsOf(dtype).digits); }

bool castIsLossless(DType from, DType to) {
  if (!isNumeric(from) || !isNumeric(to)) return false;
  if (from == to) return true;
  if (isFloat(from)) return isFloat(to) && bitsOf(to) > bitsOf(from);
  return factsOf(to).digits >= factsOf(from).digits && (isSigned(to) || !isSigned(from));
}

int64_t byteSize(DType dtype, int64_t elements) {
  return ceilDiv(checkedMul(elements, bitsOf(dtype)), 8);
}

void checkShape(const Shape& shape) {
  if (std::ssize(shape) > kMaxRank)
    fail("rank {} is above the limit of {}", shape.size(), kMaxRank);
  double elements = 1;
  for (const Dim& dim : shape) {
    if (!dim.known()) continue;
    if (dim.value() < 0) fail("shape [{}] has a negative dimension", shapeText(shape, ", "));
    elements *= static_cast<double>(std::max<int64_t>(dim.value(), 1));
  }
  if (elements > static_cast<double>(kMaxDim))
    fail("shape [{}] has more than 2^48 elements", shapeText(shape, ", "));
}

int64_t elementCount(const Ints& shape) {
  checkShape({shape.begin(), shape.end()});
  return product(shape);
}

std::string shapeText(const Shape& shape, std::string_view separator) {
  std::vector<std::string> parts;
  for (const Dim& dim : shape) {
    const std::string_view name = dim.name().empty() ? "?" : dim.name();
    parts.push_back(dim.known() ? std::to_string(dim.value()) : std::string(name));
  }
  return join(parts, separator);
}

bool sameShape(const TensorType& a, const TensorType& b) {
  return a.shape && b.shape &&
         std::equal(a.shape->begin(), a.shape->end(), b.shape->begin(), b.shape->end(),
                    [](const Dim& x, const Dim& y) { return x.sameAs(y); });
}

bool contradicts(const TensorType& a, const TensorType& b) {
  if (a.dtype != b.dtype && a.dtype != DType::Unknown && b.dtype != DType::Unknown) return true;
  return a.shape && b.shape &&
         !std::equal(a.shape->begin(), a.shape->end(), b.shape->begin(), b.shape->end(),
                     [](const Dim& x, const Dim& y) {
                       return !x.known() || !y.known() || x.value() == y.value();
                     });
}

Dim Dim::symbol(std::string name) {
  Dim dim;
  dim.symbol_ = std::make_shared<const std::string>(std::move(name));
  return dim;
}

TensorType TensorType::of(DType dtype, const Ints& dims) {
  return {dtype, Shape(dims.begin(), dims.end())};
}

bool TensorType::isStatic() const {
  return shape && std::all_of(shape->begin(), shape->end(), [](const Dim& d) { return d.known(); });
}

Ints TensorType::dims() const {
  if (!isStatic()) fail("the shape of {} is not static", str());
  Ints result;
  result.reserve(shape->size());
  for (const Dim& d : *shape) result.push_back(d.value());
  return result;
}

std::string TensorType::str() const {
  return shape ? fmt::format("{}[{}]", nameOf(dtype), shapeText(*shape, ",")) : nameOf(dtype);
}

}  // namespace ceras
