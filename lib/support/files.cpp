#include "support/files.hpp"

#include <algorithm>
#include <filesystem>

#include <fcntl.h>

#include "support/posix.hpp"

namespace ceras {
namespace {

namespace fs = std::filesystem;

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

void renameFile(const std::string& from, const std::string& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) failIo("write", to);
}

void removeFile(const std::string& path) { ::unlink(path.c_str()); }

bool fileExists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

bool isFolder(const std::string& path) {
  std::error_code unknown;
  return std::filesystem::is_directory(path, unknown);
}

bool isWritable(const std::string& path) {
  return ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0;
}

bool isLink(const std::string& path) {
  std::error_code error;
  return fs::is_symlink(path, error);
}

bool sameFile(const std::string& a, const std::string& b) { return resolved(a) == resolved(b); }

std::string followLink(const std::string& path) {
  return isLink(path) ? resolved(path).string() : path;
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
