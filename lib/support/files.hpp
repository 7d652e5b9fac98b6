// Reading files without copying them, and replacing files whole or not at all.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace ceras {

inline std::string_view asText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline std::span<const std::byte> asBytes(std::string_view text) {
  return std::as_bytes(std::span(text));
}

/// The contents of a file: mapped if it is a regular file, read if it is a pipe.
class InputFile : public std::enable_shared_from_this<InputFile> {
 public:
  static std::shared_ptr<const InputFile> open(const std::string& path);
  static std::shared_ptr<const InputFile> fromMemory(std::string contents);

  InputFile() = default;
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  std::string_view text() const { return text_; }
  /// An owner for `part` of the text. Dropping it gives that part's memory back, so a weight
  /// that has been folded no longer counts towards the process's size.
  std::shared_ptr<const void> hold(std::string_view part) const;
  /// Gives the memory of `part` back. It is read again from the file if it is needed.
  void release(std::string_view part) const;

 private:
  std::string_view text_;
  std::string buffer_;
  bool mapped_ = false;
};

/// Writes beside its destination, which stays as it was until commit().
class OutputFile {
 public:
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  /// Flushes and closes, so that a full disk shows now. With `durable`, waits for the disk.
  void finish(bool durable = false);
  void commit() { commitAs(target_); }
  /// Puts the file in place under another name in the same folder.
  void commitAs(const std::string& path);

 private:
  void writeThrough(std::string_view bytes);

  std::string path_;
  std::string target_;
  std::string temporary_;
  std::string buffer_;
  int descriptor_ = -1;
};

void writeFile(const std::string& path, std::string_view contents);
void renameFile(const std::string& from, const std::string& to);
/// Does nothing if the file cannot be removed.
void removeFile(const std::string& path);
bool fileExists(const std::string& path);
/// Whether two paths name one file, which need not exist yet.
bool sameFile(const std::string& a, const std::string& b);
/// Where a symbolic link leads; any other path as it is.
std::string followLink(const std::string& path);

std::string fileName(const std::string& path);
/// In lower case, with its dot.
std::string extensionOf(const std::string& path);
std::string withExtension(const std::string& path, std::string_view extension);
/// The path of `name`, which the file `owner` refers to. Refuses one that leaves its folder.
std::string pathBeside(const std::string& owner, const std::string& name,
                       std::string_view whose = "weights'");

}  // namespace ceras
