// The viewer as one HTML file. --html and ceras-studio both use it.
#pragma once

#include "report/diagram.hpp"
#include "report/outcome.hpp"
#include "support/embedded.hpp"

namespace ceras::html {

/// What the viewer shows. `after` may be null.
JsonTree viewJson(const Diagram& before, const Diagram* after, const Outcome& outcome);
JsonTree picturesJson(const std::vector<data::Thumbnail>& pictures);

/// A page of the viewer's modules and styles, and of the `extra` ones. The module `entry` is
/// started with `json`.
std::string pageOf(std::string_view entry, const JsonTree& json, EmbeddedFiles extra = {});

/// A page with the viewer's styles and no script. Both texts are HTML.
std::string plainPage(std::string_view title, std::string_view body);

/// The read-only page. The diagrams come from inspectedDiagram.
std::string reportPage(const Diagram& before, const Diagram& after, const Outcome& outcome);

}  // namespace ceras::html
