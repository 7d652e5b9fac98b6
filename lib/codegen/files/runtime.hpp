// What the layers of model.cpp run on.
#pragma once

#include <cstdio>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>

#include "kernels/kernels.hpp"

namespace ceras::generated {

using kernels::Type;

/// A list that allocates nothing.
template <class T>
using List = std::initializer_list<T>;

/// The type of a row-major array.
struct Layout {
  Type type;
  List<int64_t> shape;
  size_t bytes;

  int64_t dim(size_t axis) const { return shape.begin()[axis]; }
  int64_t count() const {
    int64_t product = 1;
    for (const int64_t size : shape) product *= size;
    return product;
  }
};

/// An input or an output of the model.
struct Port {
  const char* name;
  Layout layout;
};

/// Where everything is during one inference. Offsets are in bytes.
struct State {
  kernels::Context& context;
  std::byte* arena;
  const std::byte* weights;
  const void* const* inputs;
  void* const* outputs;

  const std::byte* input(size_t index) const {
    return static_cast<const std::byte*>(inputs[index]);
  }
  std::byte* output(size_t index) const { return static_cast<std::byte*>(outputs[index]); }
};

/// Reads a file of `bytes` bytes that begins with `id`, which ties it to the code that was
/// generated with it. Throws std::runtime_error for any other.
inline kernels::Memory readFile(const char* path, uint64_t id, size_t bytes) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path, "rb"), close);
  if (!file) throw std::runtime_error(std::string("cannot open ") + path);
  kernels::Memory memory(bytes);
  if (std::fread(memory.data(), 1, bytes, file.get()) != bytes || std::fgetc(file.get()) != EOF ||
      std::memcmp(memory.data(), &id, sizeof id) != 0)
    throw std::runtime_error(std::string(path) + " is cut short, or belongs to another model");
  return memory;
}

}  // namespace ceras::generated
