#include "store.hpp"

#include <cstdlib>

#include "support/text.hpp"

namespace ceras::studio {

ScratchFolder::ScratchFolder(const std::filesystem::path& parent) {
  std::string name = parent / "ceras-studio-XXXXXX";
  if (!::mkdtemp(name.data())) fail("cannot make a folder in '{}'", parent.string());
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string ScratchFolder::pathOf(const std::string& name) const {
  constexpr size_t kLongest = 240;
  if (name.empty() || name.size() > kLongest || name == "." || name == ".." ||
      name.find('/') != std::string::npos || printable(name) != name)
    fail("'{}' is not a plain file name", printable(name));
  return path_ / name;
}

uintmax_t ScratchFolder::bytes() const {
  uintmax_t total = 0;
  for (const auto& entry : std::filesystem::directory_iterator(path_)) total += entry.file_size();
  return total;
}

}  // namespace ceras::studio
