// Element types, shapes and immutable tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ceras {

using Ints = std::vector<int64_t>;

/// An element type, numbered as in ONNX. Types with no name here keep their ONNX number.
enum class DType : int32_t {
  Unknown = 0,
  Float32 = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  String = 8,
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  UInt32 = 12,
  UInt64 = 13,
  Complex64 = 14,
  Complex128 = 15,
  BFloat16 = 16,
};

/// "float32", "int8" and so on.
std::string nameOf(DType dtype);
/// The size of one element; 0 for strings and unknown types.
int bitsOf(DType dtype);
/// Whether this is float16, bfloat16, float32 or float64.
bool isFloat(DType dtype);
/// Whether this is an integer type of 8 to 64 bits.
bool isInteger(DType dtype);

/// A number, a symbol or unknown.
class Dim {
 public:
  Dim() = default;
  Dim(int64_t value) : value_(value), known_(true) {}

  /// A new symbol. It equals only its own copies: exporters give one name, such as "?", to
  /// dimensions that differ, so a name proves nothing.
  static Dim symbol(std::string name = {});

  bool known() const { return known_; }
  int64_t value() const { return value_; }
  bool is(int64_t value) const { return known_ && value_ == value; }
  bool isSymbol() const { return symbol_ != nullptr; }
  /// The symbol's name; empty if there is none.
  std::string_view name() const { return symbol_ ? *symbol_ : std::string_view(); }
  /// Whether the two are equal on every run.
  bool sameAs(const Dim& other) const {
    return known_ ? other.is(value_) : symbol_ && symbol_ == other.symbol_;
  }

 private:
  int64_t value_ = 0;
  bool known_ = false;
  std::shared_ptr<const std::string> symbol_;
};

using Shape = std::vector<Dim>;

/// What is known of a value before the model runs.
struct TensorType {
  DType dtype = DType::Unknown;
  /// Absent when even the rank is unknown.
  std::optional<Shape> shape;
  /// The elements of a short integer vector or scalar that is computed from shapes.
  std::optional<std::vector<Dim>> contents;

  static TensorType of(DType dtype, const Ints& dims);

  /// -1 when unknown.
  int64_t rank() const { return shape ? std::ssize(*shape) : -1; }
  /// Unknown when there is no such axis.
  Dim dim(int64_t axis) const { return axis >= 0 && axis < rank() ? (*shape)[axis] : Dim(); }
  bool isStatic() const;
  /// The dimensions of a static type.
  Ints dims() const;
  /// Such as "float32[batch,3,224,224]".
  std::string str() const;
};

template <class T>
inline constexpr DType kDTypeOf = DType::Unknown;
template <>
inline constexpr DType kDTypeOf<float> = DType::Float32;
template <>
inline constexpr DType kDTypeOf<double> = DType::Float64;
template <>
inline constexpr DType kDTypeOf<int64_t> = DType::Int64;

/// A row-major array. Copies share their bytes, which never change once the tensor is shared.
/// A default-constructed tensor is null.
class Tensor {
 public:
  Tensor() = default;
  /// A view of `bytes`, which `owner` keeps alive and which need not be aligned.
  Tensor(DType dtype, Ints shape, std::span<const std::byte> bytes,
         std::shared_ptr<const void> owner);

  /// Uninitialized storage, to be filled through mutableData() before it is shared.
  static Tensor allocate(DType dtype, Ints shape);
  static Tensor copyOf(DType dtype, Ints shape, std::span<const std::byte> bytes);
  static Tensor ofStrings(Ints shape, const std::vector<std::string>& strings);
  template <class T>
  static Tensor of(const Ints& shape, const std::vector<T>& values) {
    return copyOf(kDTypeOf<T>, shape, std::as_bytes(std::span(values)));
  }
  /// An int64 vector.
  static Tensor ofInts(const Ints& values) { return of({std::ssize(values)}, values); }
  static Tensor scalar(DType dtype, double value);

  explicit operator bool() const { return dtype_ != DType::Unknown; }
  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  int64_t rank() const { return std::ssize(shape_); }
  /// The number of elements.
  int64_t size() const { return size_; }
  TensorType type() const { return TensorType::of(dtype_, shape_); }
  std::span<const std::byte> bytes() const { return bytes_; }

  /// The same elements as `dtype`, aligned. Copies only if it has to; converts as ONNX's Cast.
  Tensor as(DType dtype) const;
  Tensor reshaped(Ints shape) const;
  /// A view of `count` consecutive elements, as a vector.
  Tensor part(int64_t first, int64_t count) const;

  /// The elements of a tensor that came from as() or allocate().
  template <class T>
  const T* data() const {
    return reinterpret_cast<const T*>(bytes_.data());
  }
  template <class T>
  T* mutableData() {
    return const_cast<T*>(data<T>());
  }
  /// The elements, converted to float, double or int64_t.
  template <class T>
  std::vector<T> values() const {
    const Tensor converted = as(kDTypeOf<T>);
    return {converted.data<T>(), converted.data<T>() + size_};
  }
  std::vector<std::string> strings() const;

  /// Same type, shape and bits.
  bool operator==(const Tensor& other) const;

 private:
  DType dtype_ = DType::Unknown;
  Ints shape_;
  int64_t size_ = 0;
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
};

}  // namespace ceras
