#include <array>

#include "report/diagram.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

/// `text` with what XML forbids spelled out. Beyond control characters and what is not Unicode,
/// that is U+FFFE and U+FFFF.
std::string fitForXml(const std::string& text) {
  std::string result = printable(text);
  for (const auto& [character, spelling] :
       {std::pair("\xEF\xBF\xBE", "\\ufffe"), {"\xEF\xBF\xBF", "\\uffff"}}) {
    for (size_t at = 0; (at = result.find(character, at)) != std::string::npos;)
      result.replace(at, 3, spelling);
  }
  return result;
}

/// Graphviz expands escapes such as \N in any label, HTML-like ones too, and twice in a tooltip.
std::string escaped(const std::string& text, size_t limit, size_t expansions = 1) {
  std::string result;
  for (const char c : shortened(fitForXml(shortened(text, limit)), limit)) {
    switch (c) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      case '\\': result.append(size_t{1} << expansions, '\\'); break;
      case '[': result += "&#91;"; break;
      case ']': result += "&#93;"; break;
      default: result += c;
    }
  }
  return result;
}

constexpr std::string_view kOpening = "digraph model {\n  graph [ranksep=0.25, nodesep=0.3];\n";
constexpr size_t kLabelBytes = 44;
constexpr size_t kTooltipBytes = 1000;

std::string_view fillOf(const Diagram::Box& box) {
  constexpr std::array kUnitFills{"#c4e8c2", "#bfdcf5", "#dccbf0", "#bfeae4", "#e8e6b0", "#f3cfe6"};
  if (box.unitIndex >= 0) return kUnitFills.at(box.unitIndex % kUnitFills.size());
  if (box.unit.starts_with(schedule::kCpu)) return "#f8c9c0";
  return box.changed && box.unit.empty() ? "#ffe2a8" : "";
}

std::string boxAttributes(const Diagram::Box& box) {
  const std::string name = escaped(box.name, kLabelBytes);
  if (box.kind == Diagram::Box::Input || box.kind == Diagram::Box::Output)
    return fmt::format(R"(label=<{}>, shape=oval, style=filled, fillcolor="#dbe9f6")", name);

  std::string label = fmt::format("<b>{}</b>", escaped(box.type, kLabelBytes));
  for (const std::string& line : box.details) label += "<br/>" + escaped(line, 2 * kLabelBytes);
  if (!box.unit.empty()) label += fmt::format("<br/><i>{}</i>", escaped(box.unit, 2 * kLabelBytes));
  std::string text =
      fmt::format(R"(label=<{}<br/><font point-size="9" color="#555555">{}</font>>)", label, name);
  if (!fillOf(box).empty()) text += fmt::format(R"(, fillcolor="{}")", fillOf(box));
  if (box.changed) text += R"(, color="#b57600")";
  if (box.kind == Diagram::Box::PassedThrough) text += R"(, style="rounded,filled,dashed")";
  const std::string tooltip = box.origins.empty() ? box.name : "from " + join(box.origins, ", ");
  return text + fmt::format(R"(, tooltip="{}")", escaped(tooltip, kTooltipBytes, 2));
}

}  // namespace

bool isOurDot(std::string_view text) { return text.starts_with(kOpening); }

std::string toDot(const Diagram& diagram) {
  std::string dot(kOpening);
  dot +=
      R"(  node [shape=box, style="rounded,filled", fillcolor="#f4f4f4", color="#777777", fontname="Helvetica", fontsize=11, margin="0.12,0.05"];
  edge [color="#777777", fontname="Helvetica", fontsize=9, arrowsize=0.7];
)";
  const std::vector<bool> spine = spineOf(diagram);
  for (size_t i = 0; i < diagram.boxes.size(); ++i)
    dot += fmt::format("  n{} [{}{}];\n", i, boxAttributes(diagram.boxes[i]),
                       spine[i] ? ", group=spine" : "");
  for (const Diagram::Arrow& arrow : diagram.arrows) {
    dot +=
        fmt::format("  n{} -> n{} [label=\" {}\"{}];\n", arrow.from, arrow.to,
                    escaped(arrow.shape, 2 * kLabelBytes), arrow.captured ? ", style=dashed" : "");
  }
  return dot + "}\n";
}

}  // namespace ceras
