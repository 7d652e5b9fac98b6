// Arrays of a plan: strided views of buffers. A view costs nothing until a kernel needs its layout.
#pragma once

#include "ceras/tensor.hpp"

namespace ceras::plan {

struct Buffer {
  enum Kind { Constant, Scratch, Input, Output };

  Kind kind;
  DType dtype;
  int64_t count;
  /// For a constant: its elements, aligned.
  Tensor elements;
  /// For an input or an output: which one.
  size_t port = 0;

  int64_t bytes() const;
};

inline constexpr int64_t kCacheLine = 64;

/// A stretch of bytes.
struct Extent {
  int64_t first = 0;
  int64_t end = 0;

  bool overlaps(const Extent& other) const { return first < other.end && other.first < end; }
  Extent from(int64_t start) const { return {start + first, start + end}; }
  Extent inCacheLines() const {
    return {first / kCacheLine * kCacheLine, (end + kCacheLine - 1) / kCacheLine * kCacheLine};
  }
};

/// A default-constructed array stands for an omitted operand. An `order` lists axes from the
/// outermost in memory to the innermost.
struct Array {
  std::shared_ptr<Buffer> buffer;
  Ints shape;
  /// These two count elements.
  Ints strides;
  int64_t offset = 0;

  /// All of `buffer`.
  static Array over(std::shared_ptr<Buffer> buffer, Ints shape, const Ints& order);
  static Array of(const Tensor& tensor);
  static Array scalar(DType dtype, double value) { return of(Tensor::scalar(dtype, value)); }

  explicit operator bool() const { return buffer != nullptr; }
  bool operator==(const Array&) const = default;
  DType dtype() const { return buffer->dtype; }
  int64_t rank() const { return std::ssize(shape); }
  int64_t size() const;
  int64_t byteOffset() const { return offset * bitsOf(dtype()) / 8; }
  /// From its lowest byte in the buffer to its highest.
  Extent extent() const;
  /// An omitted operand counts as constant.
  bool isConstant() const { return !buffer || buffer->kind == Buffer::Constant; }
  TensorType type() const { return TensorType::of(dtype(), shape); }

  /// The order nearest to how it lies in memory.
  Ints order() const;
  /// Whether its elements follow each other in this order, without gaps or repeats.
  bool isDense(const Ints& order) const;

  Array transposed(const Ints& permutation) const;
  Array sliced(int64_t axis, int64_t first, int64_t count, int64_t step = 1) const;
  /// As NumPy broadcasts.
  Array expanded(const Ints& target) const;
  /// Absent if no strides express it. `order`, if given, is then set to one in which they would.
  std::optional<Array> reshaped(const Ints& target, Ints* order = nullptr) const;
};

using Arrays = std::vector<Array>;

Ints rowMajor(int64_t rank);
/// For shapes that are [batch, channel, ...].
Ints channelsLast(int64_t rank);

}  // namespace ceras::plan
