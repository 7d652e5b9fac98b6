#pragma once

#include "support/files.hpp"
#include "support/posix.hpp"

namespace ceras {

/// A nameless file in the folder for temporary files, for what may be too large for memory.
class Spool {
 public:
  Spool();

  int descriptor() const { return file_.number; }
  size_t size() const;
  void append(std::string_view bytes) { writeAt(size(), bytes); }
  void writeAt(size_t offset, std::string_view bytes);
  void readAt(size_t offset, std::span<std::byte> bytes) const;
  /// Maps what has been written so far.
  std::shared_ptr<const InputFile> contents() const;
  void copyTo(OutputFile& file) const;

 private:
  std::string folder_;
  Descriptor file_;
};

}  // namespace ceras
