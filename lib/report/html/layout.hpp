// Where a diagram's boxes and arrows go. Graphviz decides, and is told only their sizes.
#pragma once

#include "report/diagram.hpp"

namespace ceras::html {

/// In pixels, with y downwards.
struct Layout {
  struct Box {
    std::vector<std::string> lines;
    /// The centre.
    double x = 0;
    double y = 0;
    double width = 0;
    double height = 0;
  };
  struct Curve {
    size_t from = 0;
    size_t to = 0;
    /// An SVG path.
    std::string path;
    bool captured = false;
  };

  double width = 0;
  double height = 0;
  std::vector<Box> boxes;
  std::vector<Curve> curves;
};

Layout layOut(const Diagram& diagram);

/// Runs `dot -T<format>`. Throws Error, saying what to install, if it is missing.
std::string runGraphviz(std::string_view format, std::string_view dot);
/// The same error, before any work is done.
void requireGraphviz();

}  // namespace ceras::html
