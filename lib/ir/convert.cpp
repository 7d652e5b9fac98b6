// Conversion between element types. Everything goes through double or a 64-bit integer, so each
// element is rounded once, and the same way on every CPU.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "ir/dtype.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

static_assert(std::endian::native == std::endian::little, "model files are little-endian");

/// A 16-bit IEEE-style float with `Fraction` bits after the point.
template <unsigned Fraction>
struct Half {
  static constexpr int kBias = (1 << (14 - Fraction)) - 1;
  static constexpr int kShift = static_cast<int>(Fraction);
  static constexpr unsigned kOne = 1U << Fraction;
  static constexpr unsigned kInfinity = 0x7FFFU & ~(kOne - 1);
  uint16_t bits;

  static Half from(double value) {
    const double size = std::abs(value);
    unsigned magnitude = kInfinity;
    if (std::isnan(value)) {
      magnitude |= kOne / 2;
    } else if (size < std::ldexp(1.0, kBias + 1)) {
      const int exponent = size == 0 ? 1 - kBias : std::max(std::ilogb(size), 1 - kBias);
      // A carry out of the fraction moves into the exponent, as it should.
      const auto units = static_cast<unsigned>(std::nearbyint(std::ldexp(size, kShift - exponent)));
      magnitude = (static_cast<unsigned>(exponent + kBias - 1) << Fraction) + units;
    }
    return {static_cast<uint16_t>(magnitude | (std::signbit(value) ? 0x8000U : 0U))};
  }

  explicit operator double() const {
    const unsigned magnitude = bits & 0x7FFFU;
    const auto exponent = static_cast<int>(magnitude >> Fraction);
    const unsigned fraction = magnitude & (kOne - 1);
    double size = std::ldexp(exponent == 0 ? fraction : fraction + kOne,
                             std::max(exponent, 1) - kBias - kShift);
    if (magnitude == kInfinity) size = std::numeric_limits<double>::infinity();
    if (magnitude > kInfinity) size = std::numeric_limits<double>::quiet_NaN();
    return (bits & 0x8000U) != 0 ? -size : size;
  }
};

/// One byte of a bool tensor, which a file may set to anything.
struct Truth {
  uint8_t byte;
  static Truth from(double value) { return {static_cast<uint8_t>(value != 0)}; }
  explicit operator double() const { return byte != 0 ? 1 : 0; }
};

template <class To, class From>
To convertOne(From value) {
  if constexpr (std::is_class_v<To>) {
    return To::from(static_cast<double>(value));
  } else if constexpr (std::is_class_v<From>) {
    return convertOne<To>(static_cast<double>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    // ONNX leaves the out-of-range cases open; C++ makes them undefined.
    if (std::isnan(value)) return 0;
    if (value >= static_cast<From>(std::numeric_limits<To>::max()))
      return std::numeric_limits<To>::max();
    if (value <= static_cast<From>(std::numeric_limits<To>::min()))
      return std::numeric_limits<To>::min();
    return static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class To, class From>
void convertRun(const void* source, void* destination, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    From value;
    std::memcpy(&value, static_cast<const char*>(source) + i * sizeof(From), sizeof(From));
    const To result = convertOne<To>(value);
    std::memcpy(static_cast<char*>(destination) + i * sizeof(To), &result, sizeof(To));
  }
}

template <class Visitor>
void visitElementType(DType dtype, const Visitor& visit) {
  switch (dtype) {
    case DType::Float32: return visit(float{});
    case DType::Float64: return visit(double{});
    case DType::Float16: return visit(Half<10>{});
    case DType::BFloat16: return visit(Half<7>{});
    case DType::Bool: return visit(Truth{});
    case DType::Int8: return visit(int8_t{});
    case DType::Int16: return visit(int16_t{});
    case DType::Int32: return visit(int32_t{});
    case DType::Int64: return visit(int64_t{});
    case DType::UInt8: return visit(uint8_t{});
    case DType::UInt16: return visit(uint16_t{});
    case DType::UInt32: return visit(uint32_t{});
    case DType::UInt64: return visit(uint64_t{});
    default: fail<Unsupported>("there is no arithmetic on {}", nameOf(dtype));
  }
}

template <class Wide>
void convertThrough(DType from, const void* source, DType to, void* destination, int64_t count) {
  const auto widen = [&](const void* in, void* out, int64_t n) {
    visitElementType(from, [&]<class T>(T) { convertRun<Wide, T>(in, out, n); });
  };
  const auto narrow = [&](const void* in, void* out, int64_t n) {
    visitElementType(to, [&]<class T>(T) { convertRun<T, Wide>(in, out, n); });
  };
  if (to == kDTypeOf<Wide>) return widen(source, destination, count);
  if (from == kDTypeOf<Wide>) return narrow(source, destination, count);
  constexpr int64_t kChunk = 512;
  std::array<Wide, kChunk> wide{};
  int64_t at = 0;
  do {  // At least once, so that an empty tensor of an unsupported type is refused too.
    const int64_t n = std::min(kChunk, count - at);
    widen(static_cast<const char*>(source) + byteSize(from, at), wide.data(), n);
    narrow(wide.data(), static_cast<char*>(destination) + byteSize(to, at), n);
    at += n;
  } while (at < count);
}

}  // namespace

void convertElements(DType from, const void* source, DType to, void* destination, int64_t count) {
  if (from == DType::UInt64) return convertThrough<uint64_t>(from, source, to, destination, count);
  if (isInteger(from)) return convertThrough<int64_t>(from, source, to, destination, count);
  convertThrough<double>(from, source, to, destination, count);
}

}  // namespace ceras
