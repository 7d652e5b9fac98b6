// Files that must not outlast the process, even if a signal ends it.
#pragma once

#include <csignal>
#include <list>
#include <optional>
#include <string>

namespace ceras {

/// While one lives, signals wait, and so does any other thread that wants one. Keep it short.
/// A signal handler may take one to see the state that it guards.
class Uninterrupted {
 public:
  Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted();

 private:
  sigset_t before_{};
};

/// Owns a file or an empty folder, and removes it unless it is told to keep it.
class Temporary {
 public:
  Temporary() = default;
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;
  ~Temporary() { remove(); }

  /// Makes a file of a new name beside `path`. Returns its descriptor, or -1 with errno set.
  int makeFile(const std::string& path);
  /// The same for a folder, which only its owner can enter. Returns whether it could.
  bool makeFolder(const std::string& path);
  /// Takes what is at `path` in place of what it had. Make it and call this in one Uninterrupted.
  void adopt(std::string path);
  void keep();
  void remove();

  explicit operator bool() const { return entry_.has_value(); }
  const std::string& path() const { return **entry_; }

  /// For a signal handler.
  static void removeAll();

 private:
  int make(const std::string& path, int (*create)(const char*));

  std::optional<std::list<std::string>::iterator> entry_;
};

/// Lets one process at a time write `path`, by way of a lock file beside it. Waits for its turn.
/// Where the folder takes no such file or lock, it does nothing.
class WriteLock {
 public:
  explicit WriteLock(const std::string& path);
  WriteLock(const WriteLock&) = delete;
  WriteLock& operator=(const WriteLock&) = delete;
  ~WriteLock();

 private:
  /// False if another process has it.
  bool attempt(const std::string& lockPath);

  Temporary file_;
  int descriptor_ = -1;
};

}  // namespace ceras
