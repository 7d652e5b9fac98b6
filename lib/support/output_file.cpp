#include "support/output_file.hpp"

#include <charconv>
#include <filesystem>

#include <fcntl.h>
#include <sys/stat.h>

#include "support/files.hpp"
#include "support/posix.hpp"

namespace ceras {
namespace {

constexpr size_t kWriteBuffer = size_t{256} << 10U;

/// The number of the open descriptor that a path such as /dev/stdout or /dev/fd/3 stands for.
std::optional<int> descriptorNamedBy(std::filesystem::path path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  for (int links = 0; links < kMostLinks && !error; ++links) {
    if (sameFile(path.parent_path(), "/proc/self/fd")) {
      const std::string name = path.filename();
      int number = -1;
      std::from_chars(name.data(), name.data() + name.size(), number);
      return number;
    }
    path = path.parent_path() / std::filesystem::read_symlink(path, error);
  }
  return std::nullopt;
}

/// Opening /dev/stdout anew would start at the beginning of a file that the shell appends to.
int openStream(const std::string& path) {
  const std::optional<int> number = descriptorNamedBy(path);
  if (!number) return ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (::fcntl(*number, F_GETFD) == 0) return ::fcntl(*number, F_DUPFD_CLOEXEC, 0);
  errno = EBADF;  // Closed, or one that this process opened for itself.
  return -1;
}

/// What is at `path` now, if anything. Throws Error where cp would refuse to write.
std::optional<struct stat> replaceable(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT) failIo("write", path);
    if (isLink(path)) fail("cannot write '{}': it is a symbolic link that leads nowhere", path);
    return std::nullopt;
  }
  if (S_ISDIR(status.st_mode)) fail("cannot write '{}': it is a folder", path);
  if (!isWritable(path)) failIo("write", path);
  return status;
}

}  // namespace

bool isStream(const std::string& path) {
  struct stat status {};
  return descriptorNamedBy(path) || (::stat(path.c_str(), &status) == 0 &&
                                     !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

OutputFile::OutputFile(const std::string& path, Streams streams) : path_(path) {
  if (isStream(path)) {
    descriptor_ = streams == Direct ? openStream(path) : temporary_.makeFile(path);
  } else {
    const std::optional<struct stat> old = replaceable(path);
    target_ = followLink(path);
    descriptor_ = temporary_.makeFile(target_);
    if (old && descriptor_ >= 0) {
      [[maybe_unused]] const int onlyRootMay = ::fchown(descriptor_, old->st_uid, old->st_gid);
      ::fchmod(descriptor_, old->st_mode & 0777U);
    }
  }
  if (descriptor_ < 0) failIo("write", path);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void OutputFile::write(std::string_view bytes) {
  if (buffer_.size() + bytes.size() > kWriteBuffer) {
    writeThrough(buffer_);
    buffer_.clear();
  }
  if (bytes.size() >= kWriteBuffer) {
    writeThrough(bytes);
  } else {
    buffer_ += bytes;
  }
}

void OutputFile::writeThrough(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) failIo("write", path_);
    if (count > 0) bytes.remove_prefix(count);
  }
}

void OutputFile::finish(bool durable) {
  if (descriptor_ < 0) return;
  writeThrough(std::exchange(buffer_, {}));
  if (durable && temporary_ && ::fsync(descriptor_) != 0) failIo("write", path_);
  if (::close(std::exchange(descriptor_, -1)) != 0) failIo("write", path_);
}

void OutputFile::moveTemporary(const std::string& path) {
  finish();
  const Uninterrupted section;
  renameFile(temporary_.path(), path);
  temporary_.adopt(path);
}

void OutputFile::commit() {
  finish();
  if (!temporary_) return;
  if (!target_.empty()) return commitAs(target_);
  OutputFile stream(path_);
  stream.write(InputFile::open(temporary_.path())->text());
  stream.finish();
  temporary_.remove();
}

void OutputFile::commitAs(const std::string& path) {
  const Uninterrupted section;
  moveTemporary(path);
  temporary_.keep();
}

void checkWritable(const std::string& path) {
  if (!isStream(path)) const OutputFile probe(path);
}

void writeFile(const std::string& path, std::string_view contents) {
  OutputFile file(path);
  file.write(contents);
  file.commit();
}

}  // namespace ceras
