// What the layers of model.cpp run on.
#pragma once

#include <cstdio>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>

#include "kernels/vision.hpp"

namespace ceras::generated {

using kernels::Type;

/// A list that allocates nothing.
template <class T>
using List = std::initializer_list<T>;

/// The type of an array.
struct Layout {
  Type type;
  /// As ONNX orders the axes, however the elements lie.
  List<int64_t> shape;
  /// Of its elements, without any gaps.
  size_t bytes;
  /// They are row-major, unless this moves axis 1 of four to the end.
  bool channelsLast = false;
  /// Empty unless it has gaps, which only the arrays of a `strided` unit can have.
  List<int64_t> strides{};

  int64_t dim(size_t axis) const { return shape.begin()[axis]; }
  int64_t count() const {
    int64_t product = 1;
    for (const int64_t size : shape) product *= size;
    return product;
  }
  /// The axis that is so many places from the outermost in memory.
  size_t axisAt(size_t place) const { return channelsLast && place > 0 ? place % 3 + 1 : place; }
  /// How many elements lie between two neighbours along an axis.
  int64_t stride(size_t axis) const {
    int64_t dense = 1;
    for (size_t place = shape.size(); place-- > 0;) {
      const size_t own = axisAt(place);
      if (strides.size() > 0 && dim(own) > 1) dense = strides.begin()[own];
      if (own == axis) break;
      dense *= dim(own);
    }
    return dense;
  }
  /// The bytes from its first element to the end of its last.
  size_t span() const {
    if (strides.size() == 0) return bytes;
    int64_t last = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) last += (dim(axis) - 1) * stride(axis);
    return (last + 1) * (bytes / count());
  }
};

/// An input or an output of the model.
struct Port {
  const char* name;
  Layout layout;
};

/// Is told of each piece of the CPU's work as that begins, and of a pause by a null kind.
struct WorkWatcher {
  virtual ~WorkWatcher() = default;
  virtual void begin(const char* kind, double work) = 0;
};

struct ModelOptions {
  int threads = 1;
  /// Null for the name that the file was written under. Embedded weights need none.
  const char* weightsPath = nullptr;
  /// Drivers get it as Job::user(), and the next two as their last argument.
  void* user = nullptr;
  /// For all memory that a job reads or writes, if the circuit's DMA needs a special kind. It has
  /// to begin at a multiple of kAlignment, which is 64 unless the target asks for more.
  void* (*allocate)(size_t bytes, void* user) = nullptr;
  void (*release)(void* memory, size_t bytes, void* user) = nullptr;
  /// Runs each job on the CPU too, and throws JobMismatch at the first element that differs.
  bool checkJobs = false;
  /// What that allows a float, as a share of the largest in its result. Integers must be equal.
  double jobTolerance = 1e-4;
  /// The self-test has one for --measure-cpu.
  WorkWatcher* workWatcher = nullptr;
};

/// Memory from ModelOptions::allocate, or else from the heap.
class JobMemory {
 public:
  JobMemory(size_t bytes, size_t alignment, const ModelOptions& options)
      : options_(options), heap_(options.allocate ? 0 : bytes + alignment), size_(bytes) {
    data_ = heap_.data() + -reinterpret_cast<uintptr_t>(heap_.data()) % alignment;
    if (!isAllocated()) return;
    data_ = static_cast<std::byte*>(options.allocate(bytes, options.user));
    if (!data_) throw std::bad_alloc();
  }
  JobMemory(const JobMemory&) = delete;
  JobMemory& operator=(const JobMemory&) = delete;
  ~JobMemory() {
    if (isAllocated() && options_.release) options_.release(data_, size_, options_.user);
  }

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  bool isAllocated() const { return options_.allocate && size_ > 0; }

  ModelOptions options_;
  kernels::Memory heap_;
  std::byte* data_;
  size_t size_;
};

/// Sees the result of each integer layer as soon as it is there. The self-test has one.
struct LayerWatcher {
  virtual ~LayerWatcher() = default;
  virtual void see(size_t index, void* result) = 0;
};

/// Where everything is during one inference. Offsets are in bytes.
struct State {
  kernels::Context& context;
  std::byte* arena;
  const std::byte* weights;
  const void* const* inputs;
  void* const* outputs;
  /// What jobs read and write, and the weights as they get them.
  std::byte* jobArena;
  const std::byte* jobWeights;
  const ModelOptions& options;
  /// For ModelOptions::checkJobs: room for the results of a job, twice.
  std::byte* spare;
  LayerWatcher* watcher;

  void show(size_t index, void* result) const {
    if (watcher) watcher->see(index, result);
  }
  void charge(const char* kind, double work) const {
    if (options.workWatcher) options.workWatcher->begin(kind, work);
  }
  const std::byte* input(size_t index) const {
    return static_cast<const std::byte*>(inputs[index]);
  }
  std::byte* output(size_t index) const { return static_cast<std::byte*>(outputs[index]); }
};

struct FilePart {
  std::byte* data;
  size_t size;
};

/// Fills these parts from a file of just their size. It begins with `id`, which ties it to the code
/// that was generated with it. Throws std::runtime_error for any other.
inline void readFile(const char* path, uint64_t id, List<FilePart> parts) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path, "rb"), close);
  if (!file) throw std::runtime_error(std::string("cannot open ") + path);
  bool whole = true;
  for (const FilePart& part : parts)
    whole = whole && std::fread(part.data, 1, part.size, file.get()) == part.size;
  if (!whole || std::fgetc(file.get()) != EOF ||
      std::memcmp(parts.begin()->data, &id, sizeof id) != 0)
    throw std::runtime_error(std::string(path) + " is cut short, or belongs to another model");
}

inline kernels::Memory readFile(const char* path, uint64_t id, size_t bytes) {
  kernels::Memory memory(bytes);
  readFile(path, id, {{memory.data(), bytes}});
  return memory;
}

}  // namespace ceras::generated
