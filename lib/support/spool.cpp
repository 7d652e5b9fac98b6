#include "support/spool.hpp"

#include <fcntl.h>
#include <glib.h>

namespace ceras {
namespace {

Descriptor namelessFileIn(const std::string& folder) {
  std::string name = folder + "/ceras-XXXXXX";
  const Uninterrupted section;
  Descriptor file(::mkostemp(name.data(), O_CLOEXEC));
  if (file.number < 0) failIo("make a temporary file in", folder);
  removeFile(name);
  return file;
}

}  // namespace

Spool::Spool() : folder_(g_get_tmp_dir()), file_(namelessFileIn(folder_)) {}

size_t Spool::size() const { return ::lseek(file_.number, 0, SEEK_END); }

void Spool::writeAt(size_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        ::pwrite(file_.number, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) failIo("write a temporary file in", folder_);
    bytes.remove_prefix(count);
    offset += count;
  }
}

void Spool::readAt(size_t offset, std::span<std::byte> bytes) const {
  if (::pread(file_.number, bytes.data(), bytes.size(), static_cast<off_t>(offset)) !=
      std::ssize(bytes))
    failIo("read a temporary file in", folder_);
}

std::shared_ptr<const InputFile> Spool::contents() const {
  return InputFile::fromOwnFile(file_.number, size());
}

void Spool::copyTo(OutputFile& file) const {
  constexpr size_t kPiece = size_t{4} << 20U;
  const auto all = contents();
  for (size_t at = 0; at < all->text().size(); at += kPiece) {
    const std::string_view piece = all->text().substr(at, kPiece);
    file.write(piece);
    all->release(piece);
  }
}

}  // namespace ceras
