#include "support/zip.hpp"

#include <algorithm>
#include <ctime>

#include <zip.h>

#include "support/text.hpp"

namespace ceras {
namespace {

/// What libzip writes a new archive to.
struct SpooledArchive {
  static zip_int64_t serve(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto& archive = *static_cast<SpooledArchive*>(self);
    try {
      return archive.obey(command, data, length);
    } catch (const Error& error) {
      archive.failure = error.what();
      return -1;
    }
  }

  zip_int64_t obey(zip_source_cmd_t command, void* data, size_t length) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_TELL_WRITE: return position;
      case ZIP_SOURCE_SEEK_WRITE:
        position = zip_source_seek_compute_offset(position, spool.size(), data, length, nullptr);
        return position < 0 ? -1 : 0;
      case ZIP_SOURCE_WRITE:
        spool.writeAt(position, {static_cast<const char*>(data), length});
        position += static_cast<zip_int64_t>(length);
        return static_cast<zip_int64_t>(length);
      default: return 0;
    }
  }

  Spool spool;
  zip_int64_t position = 0;
  std::string failure;
};

}  // namespace

ZipReader::ZipReader(std::string_view bytes) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  zip_t* archive = zip_open_from_source(source, ZIP_RDONLY, nullptr);
  if (!archive) {
    zip_source_free(source);
    fail("the archive is truncated or damaged");
  }
  archive_.reset(archive, zip_discard);
}

std::vector<std::string> ZipReader::names() const {
  std::vector<std::string> names;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
    if (const char* name = zip_get_name(archive_.get(), i, 0)) names.emplace_back(name);
  }
  return names;
}

void ZipReader::read(const std::string& name,
                     const std::function<void(std::string_view)>& take) const {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> entry(
      zip_fopen(archive_.get(), name.c_str(), 0), zip_fclose);
  if (!entry) fail("the archive's '{}' cannot be read: {}", name, zip_strerror(archive_.get()));
  std::string piece(size_t{1} << 18U, '\0');
  while (const zip_int64_t count = zip_fread(entry.get(), piece.data(), piece.size())) {
    if (count < 0) fail("the archive's '{}' is damaged: {}", name, zip_file_strerror(entry.get()));
    take({piece.data(), static_cast<size_t>(count)});
  }
}

std::string ZipReader::read(const std::string& name) const {
  std::string contents;
  // The stated size is only a hint, since it may lie.
  if (zip_stat_t stated; zip_stat(archive_.get(), name.c_str(), 0, &stated) == 0)
    contents.reserve(std::min<size_t>(stated.size, size_t{1} << 30U));
  read(name, [&](std::string_view piece) { contents += piece; });
  return contents;
}

/// `sourceOf` takes the archive and an entry.
template <class Entries, class Source>
static Spool zipEntries(const Entries& entries, const Source& sourceOf) {
  SpooledArchive destination;
  zip_source_t* sink = zip_source_function_create(SpooledArchive::serve, &destination, nullptr);
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      zip_open_from_source(sink, ZIP_CREATE | ZIP_TRUNCATE, nullptr), zip_discard);
  if (!archive) throw std::bad_alloc();
  std::tm date{.tm_mday = 2, .tm_year = 80};  // ZIP's dates are local, and begin in 1980.
  for (const auto& [name, contents] : entries) {
    zip_source_t* source = sourceOf(archive.get(), contents);
    if (!source) failIo("store", name);
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source, ZIP_FL_ENC_GUESS);
    if (index < 0) {
      zip_source_free(source);
      fail("cannot store '{}': {}", name, zip_strerror(archive.get()));
    }
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
    zip_file_set_mtime(archive.get(), index, std::mktime(&date), 0);
  }
  if (zip_close(archive.get()) != 0)
    fail("{}", destination.failure.empty() ? zip_strerror(archive.get()) : destination.failure);
  static_cast<void>(archive.release());
  return std::move(destination.spool);
}

Spool zipped(const std::vector<std::pair<std::string, const Spool*>>& entries) {
  return zipEntries(entries, [](zip_t* archive, const Spool* contents) {
    FILE* file = ::fdopen(::dup(contents->descriptor()), "rb");
    if (file) std::rewind(file);  // NOLINT(bugprone-unsafe-functions): a spool can seek.
    return file ? zip_source_filep(archive, file, 0, -1) : nullptr;
  });
}

Spool zippedFiles(const std::map<std::string, std::string>& paths) {
  return zipEntries(paths, [](zip_t* archive, const std::string& path) {
    return zip_source_file(archive, path.c_str(), 0, -1);
  });
}

}  // namespace ceras
