#include "support/parallel.hpp"

#include <atomic>
#include <mutex>
#include <thread>

#include <sched.h>

#include "support/text.hpp"

namespace ceras {

int coreCount() {
  cpu_set_t allowed;
  return ::sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

void parallelFor(size_t count, int threads, const std::function<void(size_t, int)>& body) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  size_t failedAt = count;
  std::exception_ptr failure;
  const auto work = [&](int thread) {
    for (size_t index = next++; index < count; index = next++) {
      try {
        body(index, thread);
      } catch (...) {
        next = count;  // Every lower index has been taken already.
        const std::lock_guard lock(mutex);
        if (index < failedAt) failure = std::current_exception();
        failedAt = std::min(failedAt, index);
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (int thread = 1; thread < threads && static_cast<size_t>(thread) < count; ++thread)
      helpers.emplace_back(work, thread);
    work(0);
  }
  if (failure) std::rethrow_exception(failure);
}

Workers Workers::part(double share) const {
  return {threads, progress, [whole = advance, share](double own) { whole(own * share); }};
}

void Workers::forEach(size_t count, const std::function<void(size_t, int)>& body) const {
  parallelFor(count, threads, [&](size_t index, int thread) {
    body(index, thread);
    advance(1 / static_cast<double>(count));
  });
}

Workers Countdown::workersFor(double amount, int threads) {
  return {threads, progress_, [this, amount](double share) { advance(share * amount); }};
}

void Countdown::advance(double amount) {
  constexpr double kLongestInSeconds = 100;
  const std::lock_guard lock(mutex_);
  done_ += amount;
  if (!(done_ > 0)) return;
  const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start_;
  const double left = std::max(spent.count() * (total_ - done_) / done_, 0.0);
  progress_(fmt::format("{}: {:.0f}%, about {:.0f} {} left", activity_, 100 * done_ / total_,
                        left < kLongestInSeconds ? left : left / 60,
                        left < kLongestInSeconds ? "s" : "min"));
}

}  // namespace ceras
