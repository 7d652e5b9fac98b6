#include "report/html/page.hpp"

#include <array>

#include "report/html/layout.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace ceras {

EmbeddedFiles viewerFiles();

namespace html {
namespace {

constexpr std::string_view kPage = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'nonce-{nonce}' data:; style-src 'nonce-{nonce}'; img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<link rel="icon" href="data:,">
<title>ceras-opt</title>
<style nonce="{nonce}">
{styles}</style>
<script type="importmap" nonce="{nonce}">{modules}</script>
</head>
<body>
<noscript>This page needs JavaScript.</noscript>
<script type="application/json" id="data">{data}</script>
<script type="module" nonce="{nonce}">
import {{start}} from 'ceras/{entry}';
start(JSON.parse(document.getElementById('data').textContent));
</script>
</body>
</html>
)";

constexpr std::string_view kPlainPage = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>
{styles}</style>
</head>
<body class="plain">
{body}</body>
</html>
)";

JsonTree spellBox(const Diagram::Box& box, const Layout::Box& place) {
  constexpr std::array kKinds{"input", "layer", "foreign", "output"};
  JsonTree object{
      {"kind", kKinds.at(box.kind)},
      {"name", box.name},
      {"type", printable(box.type)},
      {"lines", place.lines},
      {"place",
       {std::rint(place.x), std::rint(place.y), std::rint(place.width), std::rint(place.height)}},
      {"changed", box.changed},
      {"origins", box.origins},
      {"unitIndex", box.unitIndex}};
  addIfAny(object, {{"unit", printable(box.unit)}});
  object.update(box.facts);
  return object;
}

JsonTree graphJson(const Diagram& diagram) {
  const Layout layout = layOut(diagram);
  JsonTree boxes = JsonTree::array();
  for (size_t i = 0; i < diagram.boxes.size(); ++i)
    boxes.push_back(spellBox(diagram.boxes[i], layout.boxes[i]));
  const auto spellCurve = [](const Layout::Curve& curve) -> JsonTree {
    return {curve.from, curve.to, curve.path, curve.captured};
  };
  return {{"size", {std::rint(layout.width), std::rint(layout.height)}},
          {"boxes", std::move(boxes)},
          {"arrows", jsonList(layout.curves, spellCurve)}};
}

}  // namespace

JsonTree picturesJson(const std::vector<data::Thumbnail>& pictures) {
  return jsonList(pictures, [](const data::Thumbnail& picture) -> JsonTree {
    return {{"size", {picture.width, picture.height}},
            {"values", fmt::format("{:.3g} to {:.3g}", picture.low, picture.high)},
            {"pixels", toBase64(picture.pixels)}};
  });
}

JsonTree viewJson(const Diagram& before, const Diagram* after, const Outcome& outcome) {
  return {{"title", printable(fileName(outcome.input))},
          {"before", graphJson(before)},
          {"after", after ? graphJson(*after) : JsonTree()},
          {"report", reportJson(outcome)},
          {"trace", outcome.placement && outcome.placement->totalMs ? traceJson(*outcome.placement)
                                                                    : JsonTree()},
          {"changed", picturesJson(outcome.changedImages)}};
}

std::string pageOf(std::string_view entry, const JsonTree& json, EmbeddedFiles extra) {
  std::string styles;
  JsonTree modules;
  for (const EmbeddedFiles files : {viewerFiles(), extra}) {
    for (const auto& [name, text] : files) {
      if (name.ends_with(".css")) styles += text;
      if (name.ends_with(".js"))
        modules["imports"][fmt::format("ceras/{}", name)] =
            "data:text/javascript;base64," + toBase64(text);
    }
  }
  std::string data;  // With no '<', it cannot end its element.
  for (const char c : jsonLine(json)) c == '<' ? void(data += "\\u003c") : data.push_back(c);
  return fmt::format(kPage, fmt::arg("nonce", Hasher().add(data).digest()),
                     fmt::arg("styles", styles), fmt::arg("modules", jsonLine(modules)),
                     fmt::arg("data", data), fmt::arg("entry", entry));
}

std::string plainPage(std::string_view title, std::string_view body) {
  std::string styles;
  for (const auto& [name, text] : viewerFiles()) styles += name.ends_with(".css") ? text : "";
  return fmt::format(kPlainPage, fmt::arg("title", title), fmt::arg("styles", styles),
                     fmt::arg("body", body));
}

std::string reportPage(const Diagram& before, const Diagram& after, const Outcome& outcome) {
  return pageOf("report.js", viewJson(before, &after, outcome));
}

}  // namespace html
}  // namespace ceras
