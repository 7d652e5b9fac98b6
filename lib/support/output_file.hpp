// Replacing a file whole or not at all.
#pragma once

#include <string>
#include <string_view>

#include "support/temporary.hpp"

namespace ceras {

/// Whether `path` can be written to but not replaced: a pipe, a device, or a name for a descriptor
/// such as /dev/stdout, wherever that leads.
bool isStream(const std::string& path);

/// Writes beside its destination, which stays as it was until commit(). Like cp, it follows a
/// symbolic link, and refuses a dangling one and a read-only file.
class OutputFile {
 public:
  /// Whether a stream gets the bytes as they come, or from a temporary file at commit().
  enum Streams { Direct, Spooled };

  explicit OutputFile(const std::string& path, Streams streams = Direct);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  const std::string& path() const { return path_; }
  void write(std::string_view bytes);
  /// Flushes and closes, so that a full disk shows now. With `durable`, waits for the disk.
  void finish(bool durable = false);
  /// Has the finished file wait at `path`, which is on the same file system.
  void moveTemporary(const std::string& path);
  void commit();
  /// Puts the file in place under another name in the same folder.
  void commitAs(const std::string& path);

 private:
  void writeThrough(std::string_view bytes);

  std::string path_;
  /// Empty for a stream.
  std::string target_;
  Temporary temporary_;
  std::string buffer_;
  int descriptor_ = -1;
};

/// Throws the Error that writing `path` would, so that it shows before the work.
void checkWritable(const std::string& path);
void writeFile(const std::string& path, std::string_view contents);

}  // namespace ceras
