#include <chrono>
#include <csignal>
#include <cstdio>

#include <sys/ioctl.h>
#include <unistd.h>

#include "support/text.hpp"
#include "tool/command_line.hpp"

namespace ceras {
namespace {

enum ExitCode { kDone = 0, kBadInput = 1, kBadUsage = 2, kCheckFailed = 3, kTargetMissed = 4 };

void say(const std::string& text) { std::fputs(text.c_str(), stderr); }

int complain(ExitCode code, std::string_view message) {
  say(fmt::format("ceras-opt: error: {}\n", printable(message, true)));
  return code;
}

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

Outcome runWithProgress(const Invocation& invocation, const OpRegistry& ops) {
  ProgressLine line(!invocation.quiet);
  return runJob(invocation.job, ops, [&](const std::string& activity) { line.show(activity); });
}

int run(const Invocation& invocation, const OpRegistry& ops) {
  if (!invocation.answer.empty()) {
    std::fputs(invocation.answer.c_str(), stdout);
    return kDone;
  }
  const Outcome outcome = runWithProgress(invocation, ops);
  if (!invocation.quiet) say(summaryText(outcome));
  if (invocation.explain) say(explanationText(outcome));
  say(warningText(outcome));
  if (outcome.failure.empty()) return kDone;
  return complain(outcome.targetMissed ? kTargetMissed : kCheckFailed,
                  fmt::format("{}: {}{}", outcome.input, outcome.failure,
                              invocation.job.output.empty() ? "" : "\nNo model was written."));
}

}  // namespace

int optMain(int argc, const char* const* argv, const Registry& registry) {
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file sizes then fails a write, as a full disk does.
  try {
    return run(parseCommandLine(argc, argv, registry.passes), registry.ops);
  } catch (const UsageError& error) {
    complain(kBadUsage, error.what());
    say("See 'ceras-opt --help'.\n");
    return kBadUsage;
  } catch (const Error& error) {
    return complain(kBadInput, error.what());
  } catch (const std::bad_alloc&) {
    return complain(kBadInput, "out of memory");
  } catch (const std::exception& error) {
    return complain(kBadInput, fmt::format("internal error: {}", error.what()));
  }
}

}  // namespace ceras
