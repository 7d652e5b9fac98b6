#include "tool/signals.hpp"

#include <array>
#include <csignal>

#include <unistd.h>

#include "support/files.hpp"
#include "support/temporary.hpp"
#include "tool/program.hpp"

namespace ceras {
namespace {

constexpr std::array kRequestsToEnd{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGXCPU};
constexpr std::array kCrashes{SIGBUS, SIGSEGV, SIGFPE, SIGABRT};
constexpr std::array kFailedWrites{SIGPIPE, SIGXFSZ};

std::array<struct sigaction, NSIG> actionsBefore;
std::string_view signalledProgram;
/// Between fork and exec, a child has the handlers but owns no file.
pid_t ownerOfFiles = 0;

void restoreAction(int signal) { ::sigaction(signal, &actionsBefore[signal], nullptr); }

/// It is blocked until the handler returns.
void passOn(int signal) {
  restoreAction(signal);
  ::raise(signal);
}

void onRequestToEnd(int signal) {
  if (::getpid() != ownerOfFiles) return passOn(signal);
  const Uninterrupted forGood;  // No other thread gets to make a file.
  Temporary::removeAll();
  passOn(signal);
  sigset_t none;
  ::sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

void onCrash(int signal) {
  if (const char* path = ::getpid() == ownerOfFiles ? changedInput() : nullptr) {
    const Uninterrupted forGood;  // Other threads may fault too.
    Temporary::removeAll();
    for (const std::string_view part :
         {signalledProgram, {": error: '"}, {path}, kChangedWhileInUse, {"\n"}}) {
      if (::write(STDERR_FILENO, part.data(), part.size()) < 0) break;
    }
    ::_exit(kBadInput);
  }
  onRequestToEnd(signal);
}

void setAction(int signal, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_ONSTACK;
  ::sigfillset(&action.sa_mask);
  ::sigaction(signal, &action, &actionsBefore[signal]);
}

}  // namespace

SignalHandlers::SignalHandlers(std::string_view program) {
  signalledProgram = program;
  ownerOfFiles = ::getpid();
  for (const int signal : kFailedWrites) setAction(signal, SIG_IGN);
  for (const int signal : kCrashes) setAction(signal, onCrash);
  const Uninterrupted section;
  for (const int signal : kRequestsToEnd) {
    setAction(signal, onRequestToEnd);
    if (actionsBefore[signal].sa_handler != SIG_DFL) restoreAction(signal);  // As under nohup.
  }
}

SignalHandlers::~SignalHandlers() {
  for (const int signal : kFailedWrites) restoreAction(signal);
  for (const int signal : kCrashes) restoreAction(signal);
  for (const int signal : kRequestsToEnd) restoreAction(signal);
}

}  // namespace ceras
