#include "support/process.hpp"

#include <algorithm>
#include <csignal>
#include <cstring>

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/glib.hpp"
#include "support/posix.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

constexpr int kWorkFailed = 65;

struct ChildSetup {
  int input = STDIN_FILENO;
  unsigned seconds = 0;
};

/// Runs between fork and exec. The alarm outlasts exec, and ends a program that takes too long.
void setUpChild(void* data) {
  const auto& setup = *static_cast<const ChildSetup*>(data);
  const rlimit noCore{};
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::setrlimit(RLIMIT_CORE, &noCore);
  ::dup2(setup.input, STDIN_FILENO);
  ::alarm(setup.seconds);
}

std::vector<char*> wordsOf(std::vector<std::string>& command) {
  std::vector<char*> words(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  return words;
}

bool writeAll(const Descriptor& file, std::string_view text) {
  for (ssize_t done = 0, count = 0; done < std::ssize(text); done += count) {
    count = ::pwrite(file.number, text.data() + done, text.size() - done, done);
    if (count <= 0) return false;
  }
  return true;
}

/// The child's part of inIsolation(). The program's handlers would clean up after its parent.
[[noreturn]] void workAndExit(const std::function<std::string()>& work, const Descriptor& result,
                              ChildSetup setup) noexcept {
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  ::close(STDERR_FILENO);
  setUpChild(&setup);
  try {
    ::_exit(writeAll(result, work()) ? 0 : 1);
  } catch (const Error& error) {
    ::_exit(writeAll(result, error.what()) ? kWorkFailed : 1);
  }
}

}  // namespace

std::optional<std::string> filterThrough(std::vector<std::string> command, std::string_view input,
                                         std::chrono::seconds patience) {
  const Descriptor file(::memfd_create("input", MFD_CLOEXEC));
  if (!writeAll(file, input)) fail("cannot pass the input to {}", command[0]);
  ChildSetup setup{file.number, static_cast<unsigned>(patience.count())};
  g_autofree gchar* output = nullptr;
  g_autofree gchar* errors = nullptr;
  int status = 0;
  if (!g_spawn_sync(nullptr, wordsOf(command).data(), nullptr, G_SPAWN_SEARCH_PATH, setUpChild,
                    &setup, &output, &errors, &status, nullptr))
    return std::nullopt;
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
    fail("{} did not finish in {} seconds", command[0], patience.count());
  if (status != 0) fail("{} failed: {:.500}", command[0], errors);
  return output;
}

std::optional<std::string> inIsolation(const std::function<std::string()>& work,
                                       std::chrono::seconds patience) {
  const Descriptor result(::memfd_create("result", MFD_CLOEXEC));
  const pid_t child = result.number < 0 ? -1 : ::fork();
  if (child < 0) fail("cannot start a process: {}", std::strerror(errno));
  if (child == 0) workAndExit(work, result, {.seconds = static_cast<unsigned>(patience.count())});
  int status = -1;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (!WIFEXITED(status) || (status != 0 && WEXITSTATUS(status) != kWorkFailed))
    return std::nullopt;
  g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(result.number, FALSE, nullptr);
  if (!file) throw std::bad_alloc();
  std::string text(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
  if (status != 0) throw Error(text);
  return text;
}

std::string shellCommand(const std::vector<std::string>& words) {
  const auto isPlain = [](char c) { return g_ascii_isalnum(c) || std::strchr("-_./=,:+@", c); };
  std::vector<std::string> quoted = words;
  for (std::string& word : quoted) {
    if (word.empty() || !std::ranges::all_of(word, isPlain))
      word = takeText(g_shell_quote(word.c_str()));
  }
  return join(quoted, " ");
}

bool launch(std::vector<std::string> command) {
  ChildSetup setup;
  const auto flags = static_cast<GSpawnFlags>(G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL |
                                              G_SPAWN_STDERR_TO_DEV_NULL);
  return g_spawn_async(nullptr, wordsOf(command).data(), nullptr, flags, setUpChild, &setup,
                       nullptr, nullptr) != 0;
}

}  // namespace ceras
