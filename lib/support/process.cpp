#include "support/process.hpp"

#include <array>
#include <csignal>
#include <cstdio>
#include <memory>
#include <thread>

#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/text.hpp"

namespace ceras {
namespace {

/// Files and not pipes, so that neither side ever waits for the other.
class ChildStreams {
 public:
  explicit ChildStreams(std::string_view input) {
    for (auto& file : files_) {
      file.reset(std::tmpfile());
      if (!file) fail("cannot make a temporary file");
    }
    if (!input.empty() && (std::fwrite(input.data(), input.size(), 1, files_[0].get()) != 1 ||
                           std::fflush(files_[0].get()) != 0))
      fail("cannot write a temporary file");
    std::rewind(files_[0].get());
  }

  /// 0 if it cannot be started.
  pid_t start(const std::vector<std::string>& command) const {
    std::vector<char*> words(command.size() + 1);
    for (size_t i = 0; i < command.size(); ++i) words[i] = const_cast<char*>(command[i].c_str());
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; ++i) ::posix_spawn_file_actions_adddup2(&actions, descriptor(i), i);
    posix_spawnattr_t attributes;  // The caller may have blocked signals for its own sake.
    sigset_t none;
    ::sigemptyset(&none);
    ::posix_spawnattr_init(&attributes);
    ::posix_spawnattr_setsigmask(&attributes, &none);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t child = 0;
    const int error =
        ::posix_spawnp(&child, words[0], &actions, &attributes, words.data(), environ);
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&actions);
    return error == 0 ? child : 0;
  }

  int descriptor(int stream) const { return ::fileno(files_.at(stream).get()); }

  std::string written(int stream) const {
    std::string text(::lseek(descriptor(stream), 0, SEEK_END), '\0');
    if (::pread(descriptor(stream), text.data(), text.size(), 0) != std::ssize(text))
      fail("cannot read a temporary file");
    return text;
  }

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };
  std::array<std::unique_ptr<std::FILE, Closer>, 3> files_;
};

/// Its status; nothing if it had to be killed.
std::optional<int> await(pid_t child, std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    if (std::chrono::steady_clock::now() < deadline) continue;
    ::kill(child, SIGKILL);
    ::waitpid(child, &status, 0);
    return std::nullopt;
  }
  return status;
}

/// The last byte that it writes says whether the rest is a result or an error.
[[noreturn]] void beIsolated(const std::function<std::string()>& work, int output) {
  const rlimit noCore{};
  ::setrlimit(RLIMIT_CORE, &noCore);
  std::string text;
  try {
    text = work() + '=';
  } catch (const Error& error) {
    text = std::string(error.what()) + '!';
  } catch (...) {
    ::_exit(1);
  }
  ::_exit(::write(output, text.data(), text.size()) == std::ssize(text) ? 0 : 1);
}

}  // namespace

std::optional<std::string> filterThrough(const std::vector<std::string>& command,
                                         std::string_view input, std::chrono::seconds patience) {
  const ChildStreams streams(input);
  const pid_t child = streams.start(command);
  if (child == 0) return std::nullopt;
  const std::optional<int> status = await(child, patience);
  if (!status) fail("{} did not finish in {} seconds", command[0], patience.count());
  if (*status != 0)
    fail("{} failed: {}", command[0], streams.written(STDERR_FILENO).substr(0, 500));
  return streams.written(STDOUT_FILENO);
}

std::optional<std::string> runIsolated(const std::function<std::string()>& work,
                                       std::chrono::seconds patience) {
  const ChildStreams streams({});
  const pid_t child = ::fork();
  if (child < 0) fail("cannot start a process");
  if (child == 0) {
    ::dup2(streams.descriptor(STDERR_FILENO), STDERR_FILENO);
    beIsolated(work, streams.descriptor(STDOUT_FILENO));
  }
  if (await(child, patience) != 0) return std::nullopt;
  std::string text = streams.written(STDOUT_FILENO);
  if (text.empty()) return std::nullopt;
  const bool failed = text.back() == '!';
  text.pop_back();
  if (failed) throw Error(text);
  return text;
}

bool launch(const std::vector<std::string>& command) {
  const pid_t child = ChildStreams({}).start(command);
  if (child != 0) std::thread([child] { ::waitpid(child, nullptr, 0); }).detach();
  return child != 0;
}

}  // namespace ceras
