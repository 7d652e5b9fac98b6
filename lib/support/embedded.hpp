// Text files that are compiled into the program, so that it works wherever it is copied.
#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ceras {

struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};
using EmbeddedFiles = std::span<const EmbeddedFile>;

inline std::string textOf(EmbeddedFiles files, std::string_view name) {
  for (const EmbeddedFile& file : files) {
    if (file.name == name) return std::string(file.text);
  }
  throw std::logic_error("no file is embedded as " + std::string(name));
}

}  // namespace ceras
