// Long work: sharing it among threads, and saying how far it is.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <mutex>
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
  // The threads wait for each other after a round, which costs little if each has had a few turns.
  const size_t round = 12 + 2 * static_cast<size_t>(threads);
  for (size_t first = 0; first < count; first += round) {
    std::vector<decltype(make(first))> results(std::min(round, count - first));
    parallelFor(results.size(), threads, [&](size_t i, int) { results[i] = make(first + i); });
    for (size_t i = 0; i < results.size(); ++i) take(first + i, std::move(results[i]));
  }
}

/// The threads that some work may use, and whom it tells of its progress.
struct Workers {
  /// The same for a share of the work.
  Workers part(double share) const;
  /// parallelFor(), where the indices together are all of the work.
  void forEach(size_t count, const std::function<void(size_t, int)>& body) const;

  int threads = 1;
  Progress progress = [](const std::string&) {};
  /// Is told each share of the work that gets done, from any thread.
  std::function<void(double)> advance = [](double) {};
};

/// Tells of work that has a known size, with an estimate of the time left. Any thread may advance
/// it.
class Countdown {
 public:
  Countdown(Progress progress, std::string activity, double total)
      : progress_(std::move(progress)), activity_(std::move(activity)), total_(total) {}
  void advance(double amount = 1);
  /// For work that was cut short, and so has not told of all its shares.
  void skipTo(double done) { advance(done - done_); }
  /// They advance it by `amount` in all.
  Workers workersFor(double amount, int threads);

 private:
  Progress progress_;
  std::string activity_;
  double total_;
  double done_ = 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::mutex mutex_;
};

}  // namespace ceras
