#include "tool/program.hpp"

#include <cstdio>

#include <fcntl.h>

#include "support/abridge.hpp"
#include "support/files.hpp"
#include "support/memory.hpp"
#include "support/posix.hpp"
#include "tool/signals.hpp"

namespace ceras {
namespace {

/// A file that is opened later would take the number of a closed one, and get what is printed.
/// Writes to the stand-in still fail.
void occupyStandardDescriptors() {
  for (int number = STDIN_FILENO; number <= STDERR_FILENO; ++number) {
    if (::fcntl(number, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

/// An input that changes can cause any failure, so it is named in that one's place.
int blamingChangedInput(const std::function<int()>& body) {
  try {
    return body();
  } catch (const std::exception&) {
    expectInputsUnchanged();
    throw;
  }
}

}  // namespace

void say(const std::string& text) { std::fputs(abridgedLines(text).c_str(), stderr); }

void answer(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) == EOF || std::fflush(stdout) != 0)
    fail("cannot write to standard output: {}", std::strerror(errno));
}

int complain(std::string_view program, ExitCode code, std::string_view message) {
  say(fmt::format("{}: error: {}\n", program, abridged(printable(message, true))));
  return code;
}

int runProgram(std::string_view program, const std::function<int()>& body) {
  occupyStandardDescriptors();
  const SignalHandlers handlers(program);
  try {
    return blamingChangedInput(body);
  } catch (const UsageError& error) {
    complain(program, kBadUsage, error.what());
    say(fmt::format("See '{} --help'.\n", program));
    return kBadUsage;
  } catch (const Error& error) {
    return complain(program, kBadInput, error.what());
  } catch (const OutOfMemory& purpose) {
    return complain(program, kBadInput, fmt::format("out of memory for {}", purpose.what()));
  } catch (const std::bad_alloc&) {
    return complain(program, kBadInput, "out of memory");
  } catch (const std::exception& error) {
    return complain(program, kBadInput, fmt::format("internal error: {}", error.what()));
  }
}

}  // namespace ceras
