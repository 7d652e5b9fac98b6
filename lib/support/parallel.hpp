// Long work: sharing it among threads, and saying how far it is.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace ceras {

/// Is told what long work is doing.
using Progress = std::function<void(const std::string&)>;

/// The cores that this process may use.
int coreCount();

/// Calls `body` for each index below `count`, with the number of the thread that it is on. If calls
/// throw, it throws what the lowest index did, so the outcome is the same for any `threads`.
void parallelFor(size_t count, int threads, const std::function<void(size_t, int)>& body);

/// Calls `make` for each index on several threads, and `take` on this one, in order. Only a few
/// results exist at a time.
template <class Make, class Take>
void parallelInOrder(size_t count, int threads, const Make& make, const Take& take) {
  constexpr size_t kForEachThread = 8;
  const size_t round = kForEachThread * threads;
  for (size_t first = 0; first < count; first += round) {
    std::vector<decltype(make(first, 0))> results(std::min(round, count - first));
    parallelFor(results.size(), threads,
                [&](size_t i, int thread) { results[i] = make(first + i, thread); });
    for (size_t i = 0; i < results.size(); ++i) take(first + i, std::move(results[i]));
  }
}

/// Tells of work that has a known size, with an estimate of the time left.
class Countdown {
 public:
  Countdown(Progress progress, std::string activity, double total)
      : progress_(std::move(progress)), activity_(std::move(activity)), total_(total) {}
  void advance(double amount = 1);

 private:
  Progress progress_;
  std::string activity_;
  double total_;
  double done_ = 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// The threads that a job may use, and whom it tells of its progress.
struct Workers {
  int threads = 1;
  Progress progress = [](const std::string&) {};
};

}  // namespace ceras
