#include "context.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <new>
#include <thread>
#include <vector>

namespace ceras::kernels {
namespace {

constexpr size_t kCacheLine = 64;

/// Layers follow each other faster than a sleeping thread wakes, so waiting begins with spinning.
template <class Condition>
bool spinUntil(const Condition& done, std::chrono::microseconds patience) {
  for (int i = 0; i < 4096; ++i) {
    if (done()) return true;
  }
  const auto end = std::chrono::steady_clock::now() + patience;
  while (!done()) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::yield();
  }
  return true;
}

}  // namespace

Memory::Memory(size_t bytes) : block_(std::calloc(bytes + kCacheLine, 1), std::free), size_(bytes) {
  if (!block_) throw std::bad_alloc();
  void* start = block_.get();
  size_t room = bytes + kCacheLine;
  start_ = static_cast<std::byte*>(std::align(kCacheLine, bytes, start, room));
}

class Context::Workers {
 public:
  explicit Workers(const Context& context) : context_(context) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() {
    post(nullptr);
    for (std::thread& thread : threads_) thread.join();
  }

  void hire(int index) {
    threads_.emplace_back([this, index] { serve(index); });
  }

  void run(const Task& task) {
    busy_.store(threads_.size(), std::memory_order_relaxed);
    post(&task);
    context_.runShare(task, 0);
    while (!spinUntil([&] { return busy_.load(std::memory_order_acquire) == 0; }, kPatience)) {
    }
  }

 private:
  static constexpr std::chrono::microseconds kPatience{2000};

  /// A null task ends the threads.
  void post(const Task* task) {
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      task_ = task;
      round_.fetch_add(1, std::memory_order_release);
    }
    wake_.notify_all();
  }

  void serve(int index) {
    for (uint64_t seen = 0;; ++seen) {
      const auto posted = [&] { return round_.load(std::memory_order_acquire) != seen; };
      if (!spinUntil(posted, kPatience)) {
        std::unique_lock<std::mutex> lock(mutex_);
        wake_.wait(lock, posted);
      }
      if (!task_) return;
      context_.runShare(*task_, index);
      busy_.fetch_sub(1, std::memory_order_release);
    }
  }

  const Context& context_;
  const Task* task_ = nullptr;
  std::atomic<uint64_t> round_{0};
  std::atomic<size_t> busy_{0};
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> threads_;
};

Context::Context(int threads, size_t scratchBytes) : threads_(std::max(threads, 1)) {
  reserve(scratchBytes);
  if (threads_ > 1) workers_ = std::make_unique<Workers>(*this);
  for (int index = 1; index < threads_; ++index) workers_->hire(index);
}

Context::~Context() = default;

void Context::reserve(size_t scratchBytes) {
  const size_t total = (scratchBytes + kCacheLine - 1) / kCacheLine * kCacheLine * threads_;
  if (total > scratch_.size()) scratch_ = Memory(total);
}

void Context::run(const Task& task, int64_t cost) {
  constexpr double kWorthSharing = 8192;
  if (task.count == 0) return;
  if (workers_ && static_cast<double>(task.count) * static_cast<double>(cost) >= kWorthSharing)
    return workers_->run(task);
  task.call(task.body, 0, task.count, scratch_.data());
}

void Context::runShare(const Task& task, int thread) const {
  const int64_t first = task.count * thread / threads_;
  const int64_t last = task.count * (thread + 1) / threads_;
  if (first < last)
    task.call(task.body, first, last, scratch_.data() + scratch_.size() / threads_ * thread);
}

}  // namespace ceras::kernels
