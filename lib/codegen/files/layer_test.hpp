// The self-test's check of each integer layer, which has to give the bits of the reference.
#pragma once

#include <cstdlib>

#include "kernels/checksum.hpp"
#include "runtime.hpp"

namespace ceras::generated {

/// The result of an integer layer, and how it lies in memory.
struct LayerFacts {
  const char* name;
  Type type;
  List<int64_t> shape;
  List<int64_t> strides;
  /// For each sample, of the elements in row-major order.
  std::array<uint64_t, 2> checksums;
  /// Where reference.bin has the elements themselves, if they are rounded from floats; else 0.
  std::array<size_t, 2> stored;
};

class LayerTest : public LayerWatcher {
 public:
  LayerTest(const LayerFacts* layers, const std::byte* file, size_t sample)
      : layers_(layers), file_(file), sample_(sample) {}

  void see(size_t index, void* result) override {
    const LayerFacts& layer = layers_[index];
    const bool good = layer.type == Type::Int8 ? matches(layer, static_cast<int8_t*>(result), 1)
                                               : matches(layer, static_cast<int16_t*>(result), 64);
    if (!good && index < firstWrong_) firstWrong_ = index;
  }

  /// Null if there is none.
  const char* firstWrong() const {
    return firstWrong_ == SIZE_MAX ? nullptr : layers_[firstWrong_].name;
  }

 private:
  /// Floats round in their own way on each CPU, which may tip an integer by `slack`. So the right
  /// ones take their place, and the layers after them can be held to equal bits again.
  template <class T>
  bool matches(const LayerFacts& layer, T* result, int slack) const {
    const auto* right = reinterpret_cast<const T*>(file_ + layer.stored[sample_]);
    kernels::Checksum checksum;
    forEachElement(layer, 0, result, [&](T& element) {
      if (layer.stored[sample_] != 0) {
        const T wanted = *right++;
        if (std::abs(element - wanted) <= slack) element = wanted;
      }
      checksum.add(element);
    });
    return checksum.value == layer.checksums[sample_];
  }

  template <class T, class Visitor>
  static void forEachElement(const LayerFacts& layer, size_t axis, T* at, const Visitor& visit) {
    if (axis == layer.shape.size()) return visit(*at);
    for (int64_t i = 0; i < layer.shape.begin()[axis]; ++i)
      forEachElement(layer, axis + 1, at + i * layer.strides.begin()[axis], visit);
  }

  const LayerFacts* layers_;
  const std::byte* file_;
  size_t sample_;
  size_t firstWrong_ = SIZE_MAX;
};

}  // namespace ceras::generated
