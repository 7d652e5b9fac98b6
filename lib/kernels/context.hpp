// The threads that kernels run on, and the scratch memory of each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace ceras::kernels {

/// Zeroed memory that starts on a cache line.
class Memory {
 public:
  explicit Memory(size_t bytes = 0);
  std::byte* data() const { return start_; }
  size_t size() const { return size_; }

 private:
  std::unique_ptr<void, void (*)(void*)> block_;
  std::byte* start_;
  size_t size_;
};

/// Serves one caller at a time.
class Context {
 public:
  /// The caller is one of the threads.
  explicit Context(int threads = 1, size_t scratchBytes = 0);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  int threads() const { return threads_; }
  /// Makes each thread's scratch memory at least this large.
  void reserve(size_t scratchBytes);

  /// Calls body(first, last, scratch) on even shares of [0, count), one for each thread, or once
  /// if there is too little to share. An item takes about `cost` cycles. `body` must not throw.
  template <class Body>
  void share(int64_t count, int64_t cost, const Body& body) {
    run({&body, count,
         [](const void* erased, int64_t first, int64_t last, std::byte* scratch) {
           (*static_cast<const Body*>(erased))(first, last, scratch);
         }},
        cost);
  }

 private:
  struct Task {
    const void* body;
    int64_t count;
    void (*call)(const void*, int64_t, int64_t, std::byte*);
  };
  class Workers;

  void run(const Task& task, int64_t cost);
  void runShare(const Task& task, int thread) const;

  int threads_;
  Memory scratch_;
  std::unique_ptr<Workers> workers_;
};

}  // namespace ceras::kernels
