// ZIP archives in memory. libzip stays in zip.cpp.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct zip;

namespace ceras {

class ZipReader {
 public:
  /// `bytes` must outlive it. Throws Error for a damaged archive.
  explicit ZipReader(std::string_view bytes);

  std::vector<std::string> names() const;
  /// Checks the entry's CRC.
  std::string read(const std::string& name) const;

 private:
  std::shared_ptr<zip> archive_;
};

/// Stores the entries uncompressed and with a fixed date.
std::string zipped(const std::vector<std::pair<std::string, std::string>>& entries);

}  // namespace ceras
