#include "support/process.hpp"

#include <csignal>
#include <cstdio>

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/glib.hpp"
#include "support/posix.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

constexpr const char* kWorkVariable = "CERAS_ISOLATED_WORK";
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

struct Finished {
  int status = 0;
  std::string output;
  std::string errors;
};

std::optional<Finished> runToEnd(std::vector<std::string> command, std::string_view input,
                                 std::chrono::seconds patience, char** environment = nullptr) {
  const Descriptor file(::memfd_create("input", MFD_CLOEXEC));
  for (ssize_t done = 0, count = 0; done < std::ssize(input); done += count) {
    count = ::pwrite(file.number, input.data() + done, input.size() - done, done);
    if (count <= 0) fail("cannot pass the input to {}", command[0]);
  }
  ChildSetup setup{file.number, static_cast<unsigned>(patience.count())};
  gchar* output = nullptr;
  gchar* errors = nullptr;
  int status = 0;
  if (!g_spawn_sync(nullptr, wordsOf(command).data(), environment, G_SPAWN_SEARCH_PATH, setUpChild,
                    &setup, &output, &errors, &status, nullptr))
    return std::nullopt;
  return Finished{status, takeText(output), takeText(errors)};
}

}  // namespace

std::optional<std::string> filterThrough(const std::vector<std::string>& command,
                                         std::string_view input, std::chrono::seconds patience) {
  const std::optional<Finished> run = runToEnd(command, input, patience);
  if (!run) return std::nullopt;
  if (WIFSIGNALED(run->status) && WTERMSIG(run->status) == SIGALRM)
    fail("{} did not finish in {} seconds", command[0], patience.count());
  if (run->status != 0) fail("{} failed: {}", command[0], run->errors.substr(0, 500));
  return run->output;
}

IsolatedWork::IsolatedWork(const char* name, std::string (*work)(std::string_view)) : name_(name) {
  if (g_strcmp0(g_getenv(kWorkVariable), name) != 0) return;
  int code = 0;
  try {
    GMappedFile* file = g_mapped_file_new_from_fd(STDIN_FILENO, FALSE, nullptr);
    std::fputs(work({g_mapped_file_get_contents(file), g_mapped_file_get_length(file)}).c_str(),
               stdout);
  } catch (const Error& error) {
    std::fputs(error.what(), stdout);
    code = kWorkFailed;
  }
  ::_exit(std::fflush(stdout) == 0 ? code : 1);
}

std::optional<std::string> IsolatedWork::operator()(std::string_view input,
                                                    std::chrono::seconds patience) const {
  g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), kWorkVariable, name_, TRUE);
  const std::optional<Finished> run = runToEnd({"/proc/self/exe"}, input, patience, environment);
  if (!run) fail("cannot start a process");
  if (WIFEXITED(run->status) && WEXITSTATUS(run->status) == kWorkFailed) throw Error(run->output);
  return run->status == 0 ? std::optional(run->output) : std::nullopt;
}

bool launch(std::vector<std::string> command) {
  ChildSetup setup;
  const auto flags = static_cast<GSpawnFlags>(G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL |
                                              G_SPAWN_STDERR_TO_DEV_NULL);
  return g_spawn_async(nullptr, wordsOf(command).data(), nullptr, flags, setUpChild, &setup,
                       nullptr, nullptr) != 0;
}

}  // namespace ceras
