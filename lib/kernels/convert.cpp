// Conversion between element types. Everything goes through double or a 64-bit integer, so each
// element is rounded once, and the same way on every CPU.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "kernels.hpp"

namespace ceras::kernels {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "model files are little-endian");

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
void visitElementType(Type type, const Visitor& visit) {
  switch (type) {
    case Type::Float32: return visit(float{});
    case Type::Float64: return visit(double{});
    case Type::Float16: return visit(Half<10>{});
    case Type::BFloat16: return visit(Half<7>{});
    case Type::Bool: return visit(Truth{});
    case Type::Int8: return visit(int8_t{});
    case Type::Int16: return visit(int16_t{});
    case Type::Int32: return visit(int32_t{});
    case Type::Int64: return visit(int64_t{});
    case Type::UInt8: return visit(uint8_t{});
    case Type::UInt16: return visit(uint16_t{});
    case Type::UInt32: return visit(uint32_t{});
    case Type::UInt64: return visit(uint64_t{});
  }
}

int64_t sizeOf(Type type) {
  int64_t size = 0;
  visitElementType(type, [&](auto element) { size = sizeof element; });
  return size;
}

template <class Wide>
void convertThrough(Type wideType, const Convert& work, const void* x, void* y) {
  const auto widen = [&](const void* in, void* out, int64_t n) {
    visitElementType(work.from, [&](auto from) { convertRun<Wide, decltype(from)>(in, out, n); });
  };
  const auto narrow = [&](const void* in, void* out, int64_t n) {
    visitElementType(work.to, [&](auto to) { convertRun<decltype(to), Wide>(in, out, n); });
  };
  if (work.to == wideType) return widen(x, y, work.count);
  if (work.from == wideType) return narrow(x, y, work.count);
  constexpr int64_t kChunk = 512;
  std::array<Wide, kChunk> wide;
  for (int64_t at = 0; at < work.count; at += kChunk) {
    const int64_t n = std::min(kChunk, work.count - at);
    widen(static_cast<const char*>(x) + at * sizeOf(work.from), wide.data(), n);
    narrow(wide.data(), static_cast<char*>(y) + at * sizeOf(work.to), n);
  }
}

}  // namespace

void convert(const Convert& work, const void* x, void* y) {
  bool integral = false;
  visitElementType(work.from, [&](auto from) { integral = std::is_integral_v<decltype(from)>; });
  if (work.from == Type::UInt64) return convertThrough<uint64_t>(Type::UInt64, work, x, y);
  if (integral) return convertThrough<int64_t>(Type::Int64, work, x, y);
  convertThrough<double>(Type::Float64, work, x, y);
}

void convert(Context& context, const Convert& work, const void* x, void* y) {
  context.share(work.count, 2, [&](int64_t first, int64_t last, std::byte*) {
    convert({work.from, work.to, last - first},
            static_cast<const char*>(x) + first * sizeOf(work.from),
            static_cast<char*>(y) + first * sizeOf(work.to));
  });
}

}  // namespace ceras::kernels
