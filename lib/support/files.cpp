#include "support/files.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/text.hpp"

namespace ceras {
namespace {

namespace fs = std::filesystem;

constexpr size_t kWriteBuffer = size_t{256} << 10U;

[[noreturn]] void failIo(std::string_view verb, const std::string& path) {
  fail("cannot {} '{}': {}", verb, path, std::strerror(errno));
}

struct Descriptor {
  explicit Descriptor(int opened) : number(opened) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number >= 0) ::close(number);
  }
  int number;
};

std::string readPipe(int descriptor, const std::string& path) {
  std::string contents;
  std::array<char, 65536> chunk{};
  while (const ssize_t count = ::read(descriptor, chunk.data(), chunk.size())) {
    if (count < 0 && errno != EINTR) failIo("read", path);
    if (count > 0) contents.append(chunk.data(), count);
  }
  return contents;
}

fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path result = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : result;
}

bool isInside(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
         folder.end();
}

}  // namespace

std::shared_ptr<const InputFile> InputFile::open(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (file.number < 0 || ::fstat(file.number, &status) != 0) failIo("read", path);
  if (S_ISFIFO(status.st_mode)) return fromMemory(readPipe(file.number, path));
  if (!S_ISREG(status.st_mode))
    fail("cannot read '{}': it is {}", path, S_ISDIR(status.st_mode) ? "a folder" : "not a file");
  auto result = std::make_shared<InputFile>();
  if (status.st_size == 0) return result;
  const void* start = ::mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (start == MAP_FAILED) failIo("read", path);
  result->text_ = {static_cast<const char*>(start), static_cast<size_t>(status.st_size)};
  result->mapped_ = true;
  if (result->text_.starts_with("version https://git-lfs."))
    fail("'{}' is a Git LFS pointer, not the file it stands for; run 'git lfs pull'", path);
  return result;
}

std::shared_ptr<const InputFile> InputFile::fromMemory(std::string contents) {
  auto result = std::make_shared<InputFile>();
  result->buffer_ = std::move(contents);
  result->text_ = result->buffer_;
  return result;
}

InputFile::~InputFile() {
  if (mapped_) ::munmap(const_cast<char*>(text_.data()), text_.size());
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

OutputFile::OutputFile(const std::string& path) : path_(path), target_(path) {
  struct stat status {};
  const bool exists = ::stat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {  // Such as /dev/stdout, which cannot be replaced.
    descriptor_ = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    target_ = followLink(path);
    static std::atomic<uint64_t> serial = 0;
    for (bool first = true; descriptor_ < 0 && (first || errno == EEXIST); first = false) {
      const std::string name = fmt::format(".ceras-{}-{}.tmp", ::getpid(), serial++);
      temporary_ = fs::path(target_).replace_filename(name);
      descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    }
    if (exists && descriptor_ >= 0) ::fchmod(descriptor_, status.st_mode & 0777U);
  }
  if (descriptor_ < 0) failIo("write", path);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_.empty()) removeFile(temporary_);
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
  writeThrough(buffer_);
  if (durable && !temporary_.empty() && ::fsync(descriptor_) != 0) failIo("write", path_);
  if (::close(std::exchange(descriptor_, -1)) != 0) failIo("write", path_);
}

void OutputFile::commitAs(const std::string& path) {
  finish();
  if (!temporary_.empty()) renameFile(temporary_, path);
  temporary_.clear();
}

void writeFile(const std::string& path, std::string_view contents) {
  OutputFile file(path);
  file.write(contents);
  file.commit();
}

void renameFile(const std::string& from, const std::string& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) failIo("write", to);
}

void removeFile(const std::string& path) { ::unlink(path.c_str()); }

bool fileExists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

bool sameFile(const std::string& a, const std::string& b) { return resolved(a) == resolved(b); }

std::string followLink(const std::string& path) {
  std::error_code error;
  return fs::is_symlink(path, error) ? resolved(path).string() : path;
}

std::string fileName(const std::string& path) { return fs::path(path).filename(); }

std::string extensionOf(const std::string& path) {
  return lowered(fs::path(path).extension().string());
}

std::string withExtension(const std::string& path, std::string_view extension) {
  return fs::path(path).replace_extension(extension);
}

std::string pathBeside(const std::string& owner, const std::string& name, std::string_view whose) {
  const fs::path relative = fs::path(name).lexically_normal();
  const bool wellFormed = !name.empty() && name.find('\0') == std::string::npos &&
                          relative.is_relative() && *relative.begin() != "..";
  // Caches such as Hugging Face's make both files links into one other folder.
  const fs::path real = resolved(owner).parent_path();
  fs::path path = fs::path(owner).parent_path() / relative;
  if (wellFormed && !fileExists(path) && followLink(owner) != owner) path = real / relative;
  const fs::path folder = resolved(fs::path(owner).parent_path() / ".");
  const fs::path file = resolved(path);
  if (!wellFormed || !(isInside(file, (folder / "").parent_path()) || isInside(file, real)))
    fail("the {} path '{}' leaves the model's folder", whose, name);
  return path;
}

}  // namespace ceras
