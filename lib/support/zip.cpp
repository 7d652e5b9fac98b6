#include "support/zip.hpp"

#include <algorithm>
#include <ctime>

#include <zip.h>

#include "support/text.hpp"

namespace ceras {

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

std::string ZipReader::read(const std::string& name) const {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> entry(
      zip_fopen(archive_.get(), name.c_str(), 0), zip_fclose);
  zip_stat_t stated;
  if (!entry || zip_stat(archive_.get(), name.c_str(), 0, &stated) != 0)
    fail("the archive's '{}' cannot be read: {}", name, zip_strerror(archive_.get()));
  // The stated size is only a hint, since it may lie.
  constexpr size_t kChunk = size_t{1} << 18U;
  std::string contents;
  contents.reserve(std::min<size_t>(stated.size, size_t{1} << 30U) + kChunk);
  for (zip_int64_t count = 1; count > 0;) {
    const size_t done = contents.size();
    contents.resize(done + kChunk);
    count = zip_fread(entry.get(), &contents[done], kChunk);
    if (count < 0) fail("the archive's '{}' is damaged: {}", name, zip_file_strerror(entry.get()));
    contents.resize(done + count);
  }
  return contents;
}

std::string zipped(const std::vector<std::pair<std::string, std::string>>& entries) {
  const std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> memory(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr), zip_discard);
  if (!archive) throw std::bad_alloc();
  zip_source_keep(memory.get());
  std::tm date{.tm_mday = 2, .tm_year = 80};  // ZIP's dates are local, and begin in 1980.
  for (const auto& [name, contents] : entries) {
    zip_source_t* source = zip_source_buffer(archive.get(), contents.data(), contents.size(), 0);
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source, ZIP_FL_ENC_GUESS);
    if (index < 0) {
      zip_source_free(source);
      fail("cannot store '{}': {}", name, zip_strerror(archive.get()));
    }
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
    zip_file_set_mtime(archive.get(), index, std::mktime(&date), 0);
  }
  if (zip_close(archive.get()) != 0) fail("{}", zip_strerror(archive.get()));
  static_cast<void>(archive.release());
  zip_stat_t stated;
  if (zip_source_stat(memory.get(), &stated) != 0 || zip_source_open(memory.get()) != 0)
    fail("the archive is empty");
  std::string bytes(stated.size, '\0');
  zip_source_read(memory.get(), bytes.data(), bytes.size());
  zip_source_close(memory.get());
  return bytes;
}

}  // namespace ceras
