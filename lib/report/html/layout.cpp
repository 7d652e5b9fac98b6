#include "report/html/layout.hpp"

#include <algorithm>
#include <sstream>

#include "support/process.hpp"
#include "support/text.hpp"

namespace ceras::html {
namespace {

constexpr double kPixelsPerInch = 72;

/// In narrow letters; East Asian ones count twice.
double columnsOf(const std::string& line) {
  double columns = 0;
  for (const char c : line) {
    const auto byte = static_cast<unsigned char>(c);
    columns += byte < 0x80 ? 1 : byte < 0xC0 ? 0 : byte < 0xE3 ? 1 : 2;
  }
  return columns;
}

/// Sized for the fonts in viewer.css.
Layout::Box sizedBox(const Diagram::Box& box, const std::string& shape) {
  constexpr size_t kLongestLine = 40;
  Layout::Box sized{{box.type.empty() ? box.name : box.type}};
  sized.lines.insert(sized.lines.end(), box.details.begin(), box.details.end());
  for (const std::string& line : {shape, box.unit.empty() ? "" : "on " + box.unit}) {
    if (!line.empty()) sized.lines.push_back(line);
  }
  for (std::string& line : sized.lines) {
    line = shortened(printable(line), kLongestLine);
    sized.width = std::max(sized.width, 18 + columnsOf(line) * (sized.width == 0 ? 8 : 6.2));
  }
  sized.width = std::max(sized.width, 64.0);
  sized.height = 12 + 14 * static_cast<double>(sized.lines.size());
  return sized;
}

std::string skeletonOf(const Diagram& diagram, const Layout& layout) {
  constexpr size_t kMostForFineLayout = 1500;
  std::string dot = "digraph { ranksep=0.28; nodesep=0.2;\n";
  if (diagram.boxes.size() > kMostForFineLayout) dot += "nslimit=1; mclimit=0.2; splines=line;\n";
  dot += "node [shape=box, fixedsize=true, label=\"\"]; edge [dir=none];\n";
  const std::vector<bool> spine = spineOf(diagram);
  for (size_t i = 0; i < layout.boxes.size(); ++i) {
    dot += fmt::format("{} [width={:.3f}, height={:.3f}{}];\n", i,
                       layout.boxes[i].width / kPixelsPerInch,
                       layout.boxes[i].height / kPixelsPerInch, spine[i] ? ", group=spine" : "");
  }
  for (const Diagram::Arrow& arrow : diagram.arrows) {
    dot += fmt::format("{} -> {} [style={}];\n", arrow.from, arrow.to,
                       arrow.captured ? "dashed" : "solid");
  }
  return dot + "}\n";
}

/// Graphviz's "plain" format is in inches, with y upwards.
void readPlain(const std::string& plain, Layout& layout) {
  std::istringstream words(plain);
  words.imbue(std::locale::classic());
  const auto length = [&] {
    double inches = 0;
    words >> inches;
    return inches * kPixelsPerInch;
  };
  for (std::string word; words >> word; std::getline(words, word)) {
    if (word == "graph") {
      length();
      layout.width = length();
      layout.height = length();
    } else if (size_t index = 0; word == "node" && words >> index) {
      layout.boxes.at(index).x = length();
      layout.boxes.at(index).y = layout.height - length();
    } else if (size_t points = 0; word == "edge") {
      Layout::Curve& curve = layout.curves.emplace_back();
      words >> curve.from >> curve.to >> points;
      for (size_t i = 0; i < points && words; ++i) {
        curve.path += fmt::format("{}{:.0f}", i == 0 ? 'M' : i == 1 ? 'C' : ' ', length());
        curve.path += fmt::format(" {:.0f}", layout.height - length());
      }
      curve.captured = words >> word && word == "dashed";
    }
  }
}

}  // namespace

Layout layOut(const Diagram& diagram) {
  std::vector<std::string> shapes(diagram.boxes.size());
  for (const Diagram::Arrow& arrow : diagram.arrows) {
    if (shapes[arrow.from].empty()) shapes[arrow.from] = arrow.shape;
  }
  Layout layout;
  for (size_t i = 0; i < shapes.size(); ++i)
    layout.boxes.push_back(sizedBox(diagram.boxes[i], shapes[i]));
  readPlain(runGraphviz("plain", skeletonOf(diagram, layout)), layout);
  return layout;
}

std::string runGraphviz(std::string_view format, std::string_view dot) {
  auto result = filterThrough({"dot", fmt::format("-T{}", format)}, dot, std::chrono::minutes(2));
  if (!result) {
    fail(
        "drawing a model needs Graphviz, and its program 'dot' is not on the PATH; install it, "
        "for example with 'sudo apt install graphviz'");
  }
  return std::move(*result);
}

void requireGraphviz() { runGraphviz("plain", "digraph {}"); }

}  // namespace ceras::html
