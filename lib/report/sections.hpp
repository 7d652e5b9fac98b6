// A text of several parts, which give way one after another until it is short enough.
#pragma once

#include <string>
#include <vector>

namespace ceras {

class Sections {
 public:
  /// Both are whole lines. Parts become `brief` from the lowest `rank` on. If that is not enough,
  /// the longest lose their last lines.
  void add(std::string text, int rank, std::string brief);
  void add(const std::string& text, int rank) { add(text, rank, text); }
  /// For a part that is never shortened.
  void keep(std::string text);

  std::string whole() const;
  /// If anything is left out, it ends with the line `remark`.
  std::string within(size_t lines, const std::string& remark) const;

 private:
  struct Part {
    std::string text;
    int rank;
    std::string brief;
  };

  std::vector<Part> parts_;
};

}  // namespace ceras
