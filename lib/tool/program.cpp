#include "tool/program.hpp"

#include <csignal>
#include <cstdio>

#include "support/text.hpp"

namespace ceras {

void say(const std::string& text) { std::fputs(text.c_str(), stderr); }

void answer(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

int complain(std::string_view program, ExitCode code, std::string_view message) {
  say(fmt::format("{}: error: {}\n", program, printable(message, true)));
  return code;
}

int runProgram(std::string_view program, const std::function<int()>& body) {
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file sizes then fails a write, as a full disk does.
  try {
    return body();
  } catch (const UsageError& error) {
    complain(program, kBadUsage, error.what());
    say(fmt::format("See '{} --help'.\n", program));
    return kBadUsage;
  } catch (const Error& error) {
    return complain(program, kBadInput, error.what());
  } catch (const std::bad_alloc&) {
    return complain(program, kBadInput, "out of memory");
  } catch (const std::exception& error) {
    return complain(program, kBadInput, fmt::format("internal error: {}", error.what()));
  }
}

}  // namespace ceras
