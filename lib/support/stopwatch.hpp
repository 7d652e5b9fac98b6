#pragma once

#include <chrono>
#include <utility>

namespace ceras {

class Stopwatch {
 public:
  /// The seconds since it was made, or since the last lap.
  double lap() {
    const Clock::time_point start = std::exchange(last_, Clock::now());
    return std::chrono::duration<double>(last_ - start).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point last_ = Clock::now();
};

}  // namespace ceras
