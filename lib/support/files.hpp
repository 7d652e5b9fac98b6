// Reading files without copying them, and paths.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "support/output_file.hpp"

namespace ceras {

inline std::string_view asText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline std::span<const std::byte> asBytes(std::string_view text) {
  return std::as_bytes(std::span(text));
}

/// The contents of a file. A large one is mapped, and so changes if another program writes to it:
/// call expectInputsUnchanged() before anything that was computed from it counts.
class InputFile : public std::enable_shared_from_this<InputFile> {
 public:
  static std::shared_ptr<const InputFile> open(const std::string& path);
  static std::shared_ptr<const InputFile> fromMemory(std::string contents);
  /// Maps a file that nothing else can write to.
  static std::shared_ptr<const InputFile> fromOwnFile(int descriptor, size_t size);
  /// From now on, maps a private copy in `folder` of any large file outside it, so that contents
  /// never change. For a program that keeps files open for long. Call it before threads start.
  static void useSnapshots(std::string folder);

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
  /// Throws Error if the path that it was opened by now holds anything else.
  void expectCurrent() const;

 private:
  void map(int descriptor, size_t size);

  std::string path_;
  std::string version_;
  std::string_view text_;
  std::string buffer_;
  bool mapped_ = false;
};

/// The path of a file that was written to while it was mapped, or null. A signal handler may ask.
const char* changedInput();
/// What follows the opening quote and that path in a message.
inline constexpr std::string_view kChangedWhileInUse =
    "' changed while it was in use; try again when it is saved";
/// Throws Error if there is a changedInput().
void expectInputsUnchanged();

void renameFile(const std::string& from, const std::string& to);
/// Does nothing if the file cannot be removed.
void removeFile(const std::string& path);
bool fileExists(const std::string& path);
bool isFolder(const std::string& path);
bool isWritable(const std::string& path);
/// Also if it leads nowhere.
bool isLink(const std::string& path);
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
