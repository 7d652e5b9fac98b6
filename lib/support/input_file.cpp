// A map shows what is in the file now, and faults where the file has been cut short. So a small
// file is read, and a mapped one is watched for as long as anything refers to it.
#include <array>
#include <list>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "support/files.hpp"
#include "support/posix.hpp"
#include "support/temporary.hpp"

namespace ceras {
namespace {

constexpr off_t kSmallestMapped = off_t{1} << 20U;
/// Each takes a descriptor, and a model may have a file for every tensor.
constexpr size_t kMostWatched = 128;

bool sameTime(const timespec& a, const timespec& b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/// Safe in a signal handler.
bool wasWritten(int descriptor, const struct stat& before) {
  struct stat now {};
  if (::fstat(descriptor, &now) != 0) return true;
  // A writer can put the modification time back, but not the change time. That also moves when the
  // file loses its name to another, which does no harm.
  return now.st_size != before.st_size || !sameTime(now.st_mtim, before.st_mtim) ||
         (now.st_nlink == before.st_nlink && !sameTime(now.st_ctim, before.st_ctim));
}

std::string versionFrom(const struct stat& status) {
  return fmt::format("{} {} {} {}.{}", status.st_dev, status.st_ino, status.st_size,
                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

[[noreturn]] void failChanged(const std::string& path) { fail("'{}{}", path, kChangedWhileInUse); }

struct Watched {
  const InputFile* owner;
  std::string path;
  Descriptor file;
  struct stat status;
};

/// These are guarded by Uninterrupted.
std::list<Watched> watched;
std::string changedAndClosed;

std::string snapshotFolder;

bool canWatchAnother() {
  const Uninterrupted section;
  return watched.size() < kMostWatched;
}

std::string readAll(int descriptor, size_t expected, const std::string& path) {
  std::string contents;
  contents.reserve(expected);
  std::array<char, 65536> chunk{};
  while (const ssize_t count = ::read(descriptor, chunk.data(), chunk.size())) {
    if (count < 0 && errno != EINTR) failIo("read", path);
    if (count > 0) contents.append(chunk.data(), count);
  }
  return contents;
}

/// A copy with no name, which so cannot change.
Descriptor snapshotOf(int descriptor, const std::string& path) {
  std::string name = snapshotFolder + "/XXXXXX";
  Descriptor copy(::mkostemp(name.data(), O_CLOEXEC));
  if (copy.number < 0) failIo("make a temporary copy of", path);
  removeFile(name);
  while (const ssize_t count = ::sendfile(copy.number, descriptor, nullptr, size_t{1} << 30U)) {
    if (count < 0 && errno != EINTR) failIo("make a temporary copy of", path);
  }
  return copy;
}

}  // namespace

std::shared_ptr<const InputFile> InputFile::open(const std::string& path) {
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (file.number < 0 || ::fstat(file.number, &status) != 0) failIo("read", path);
  if (S_ISFIFO(status.st_mode)) return fromMemory(readAll(file.number, 0, path));
  if (!S_ISREG(status.st_mode))
    fail("cannot read '{}': it is {}", path, S_ISDIR(status.st_mode) ? "a folder" : "not a file");

  auto result = std::make_shared<InputFile>();
  result->path_ = path;
  result->version_ = versionFrom(status);
  const int source = file.number;
  const auto size = static_cast<size_t>(status.st_size);
  if (status.st_size < kSmallestMapped || !canWatchAnother()) {
    result->text_ = result->buffer_ = readAll(source, size, path);
  } else if (snapshotFolder.empty()) {
    result->map(source, size);
    const Uninterrupted section;
    watched.push_back({result.get(), path, std::move(file), status});
  } else if (path.starts_with(snapshotFolder + "/")) {
    result->map(source, size);
  } else {
    result->map(snapshotOf(source, path).number, size);
  }
  if (wasWritten(source, status)) failChanged(path);
  if (result->text_.starts_with("version https://git-lfs."))
    fail("'{}' is a Git LFS pointer, not the file it stands for; run 'git lfs pull'", path);
  return result;
}

std::shared_ptr<const InputFile> InputFile::fromMemory(std::string contents) {
  auto result = std::make_shared<InputFile>();
  result->text_ = result->buffer_ = std::move(contents);
  return result;
}

std::shared_ptr<const InputFile> InputFile::fromOwnFile(int descriptor, size_t size) {
  auto result = std::make_shared<InputFile>();
  if (size > 0) result->map(descriptor, size);
  return result;
}

void InputFile::useSnapshots(std::string folder) { snapshotFolder = std::move(folder); }

void InputFile::map(int descriptor, size_t size) {
  const void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) failIo("read", path_);
  text_ = {static_cast<const char*>(start), size};
  mapped_ = true;
}

InputFile::~InputFile() {
  if (!mapped_) return;
  ::munmap(const_cast<char*>(text_.data()), text_.size());
  const Uninterrupted section;
  for (auto entry = watched.begin(); entry != watched.end(); ++entry) {
    if (entry->owner != this) continue;
    if (wasWritten(entry->file.number, entry->status)) changedAndClosed = std::move(entry->path);
    watched.erase(entry);
    break;
  }
}

std::shared_ptr<const void> InputFile::hold(std::string_view part) const {
  constexpr size_t kWorthReleasing = size_t{64} << 10U;
  if (part.size() < kWorthReleasing) return shared_from_this();
  return {part.data(), [file = shared_from_this(), part](const void*) { file->release(part); }};
}

void InputFile::release(std::string_view part) const {
  if (!mapped_) return;
  static const auto page = static_cast<size_t>(::sysconf(_SC_PAGESIZE));
  const auto offset = static_cast<size_t>(part.data() - text_.data());
  const size_t first = (offset + page - 1) / page * page;
  const size_t last = (offset + part.size()) / page * page;
  if (first < last) ::madvise(const_cast<char*>(text_.data()) + first, last - first, MADV_DONTNEED);
}

void InputFile::expectCurrent() const {
  struct stat status {};
  if (!path_.empty() && (::stat(path_.c_str(), &status) != 0 || versionFrom(status) != version_))
    failChanged(path_);
}

const char* changedInput() {
  const Uninterrupted section;
  for (const Watched& entry : watched) {
    if (wasWritten(entry.file.number, entry.status)) return entry.path.c_str();
  }
  return changedAndClosed.empty() ? nullptr : changedAndClosed.c_str();
}

void expectInputsUnchanged() {
  const Uninterrupted section;
  const char* changed = changedInput();
  if (!changed) return;
  const std::string path = changed;
  changedAndClosed.clear();
  failChanged(path);
}

}  // namespace ceras
