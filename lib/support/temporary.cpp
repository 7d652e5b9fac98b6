#include "support/temporary.hpp"

#include <atomic>
#include <filesystem>
#include <thread>

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/posix.hpp"

namespace ceras {
namespace {

std::atomic_flag sectionTaken;
thread_local int sectionDepth = 0;
/// The newest first, so that a folder comes after its files. Guarded by Uninterrupted.
std::list<std::string> temporaries;

void removeFileOrFolder(const std::string& path) {
  if (::unlink(path.c_str()) != 0) ::rmdir(path.c_str());
}

}  // namespace

Uninterrupted::Uninterrupted() {
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, &before_);
  if (sectionDepth++ > 0) return;
  while (sectionTaken.test_and_set()) ::poll(nullptr, 0, 1);  // A handler may not use a mutex.
}

Uninterrupted::~Uninterrupted() {
  if (--sectionDepth == 0) sectionTaken.clear();
  ::pthread_sigmask(SIG_SETMASK, &before_, nullptr);
}

int Temporary::make(const std::string& path, int (*create)(const char*)) {
  static uint64_t serial = 0;
  const Uninterrupted section;
  while (true) {
    const std::string name = std::filesystem::path(path).replace_filename(
        fmt::format(".ceras-{}-{}.tmp", ::getpid(), serial++));
    const int result = create(name.c_str());
    if (result >= 0) adopt(name);
    if (result >= 0 || errno != EEXIST) return result;
  }
}

int Temporary::makeFile(const std::string& path) {
  return make(path, [](const char* name) {
    return ::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  });
}

bool Temporary::makeFolder(const std::string& path) {
  return make(path, [](const char* name) { return ::mkdir(name, 0700); }) == 0;
}

void Temporary::adopt(std::string path) {
  const Uninterrupted section;
  keep();
  entry_ = temporaries.insert(temporaries.begin(), std::move(path));
}

void Temporary::keep() {
  if (!entry_) return;
  const Uninterrupted section;
  temporaries.erase(*entry_);
  entry_.reset();
}

void Temporary::remove() {
  if (!entry_) return;
  const Uninterrupted section;
  removeFileOrFolder(path());
  keep();
}

void Temporary::removeAll() {
  const Uninterrupted section;
  for (const std::string& path : temporaries) removeFileOrFolder(path);
}

WriteLock::WriteLock(const std::string& path) {
  const std::string lockPath = std::filesystem::path(path).replace_filename(
      fmt::format(".ceras-{:016x}.tmp", Hasher().add(lowered(fileName(path))).digest()));
  while (!attempt(lockPath)) std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

bool WriteLock::attempt(const std::string& lockPath) {
  const Uninterrupted section;
  Descriptor file(::open(lockPath.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
  if (file.number < 0) return true;
  ::fchmod(file.number, 0666);  // For another user of the folder.
  if (::flock(file.number, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
  // The last holder may have removed the file between the two calls.
  struct stat held {};
  struct stat named {};
  if (::fstat(file.number, &held) != 0 || ::stat(lockPath.c_str(), &named) != 0 ||
      held.st_ino != named.st_ino)
    return false;
  file_.adopt(lockPath);
  descriptor_ = std::exchange(file.number, -1);
  return true;
}

WriteLock::~WriteLock() {
  file_.remove();
  if (descriptor_ >= 0) ::close(descriptor_);
}

}  // namespace ceras
