#pragma once

#include <chrono>

#include <sys/ioctl.h>
#include <unistd.h>

#include "support/text.hpp"
#include "tool/program.hpp"

namespace ceras {

/// One line that rewrites itself. It appears only on a terminal, and only when work takes a while.
class ProgressLine {
 public:
  explicit ProgressLine(bool wanted) : enabled_(wanted && ::isatty(STDERR_FILENO) != 0) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (shown_) say(kClearLine);
  }

  void show(const std::string& activity) {
    using std::chrono::milliseconds;
    if (!enabled_ || Clock::now() - last_ < milliseconds(shown_ ? 100 : 300)) return;
    last_ = Clock::now();
    shown_ = true;
    winsize size{};
    const size_t columns =
        ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
    const double seconds = std::chrono::duration<double>(last_ - start_).count();
    std::string line =
        fmt::format("[{:.1f} s] {}", seconds, printable(activity)).substr(0, columns - 1);
    while (!isUtf8(line)) line.pop_back();
    say(kClearLine + line);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr const char* kClearLine = "\r\x1B[K";

  bool enabled_;
  bool shown_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_ = start_;
};

}  // namespace ceras
