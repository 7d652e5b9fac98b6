// A comparison as HTML.
#include "report/html/page.hpp"

#include "explore/comparison.hpp"
#include "support/glib.hpp"
#include "support/text.hpp"

namespace ceras::explore {

std::string escaped(std::string_view text) {
  return takeText(g_markup_escape_text(printable(text).c_str(), -1));
}

std::string comparisonHtml(const Comparison& comparison) {
  std::string table = "<table class=\"variants\">\n<thead><tr>";
  for (const std::string& heading : headingsOf(comparison))
    table += fmt::format("<th scope=\"col\">{}</th>", escaped(heading));
  table += "<th scope=\"col\">remark</th></tr></thead>\n<tbody>\n";
  for (size_t i = 0; i < comparison.rows.size(); ++i) {
    const Row& row = comparison.rows[i];
    const std::vector<std::string> cells = cellsOf(comparison, row);
    const std::string name = escaped(cells[0]);
    table += fmt::format(
        R"(<tr class="{}"><th scope="row">{}</th>)",
        comparison.best == i ? "best" : row.statusText(),
        row.link.empty() ? name : fmt::format(R"(<a href="{}">{}</a>)", escaped(row.link), name));
    for (const std::string& cell : std::span(cells).subspan(1))
      table += fmt::format("<td>{}</td>", escaped(cell));
    table += fmt::format("<td>{}</td></tr>\n", escaped(remarkOn(comparison, row)));
  }
  return fmt::format(
      "<div class=\"comparison\">\n{}<div>\n{}</tbody>\n</table>\n"
      "<p class=\"note\">{}</p>\n</div>\n</div>\n",
      plotSvg(comparison, true), table, escaped(join(comparison.notes(), " ")));
}

std::string comparisonPage(const Comparison& comparison) {
  const std::string answer =
      comparison.best
          ? fmt::format(R"(<b>{}</b> is {}. It is <a href="best.json">best.json</a>. )",
                        escaped(comparison.rows[*comparison.best].name), escaped(comparison.goal()))
          : "";
  return html::plainPage(
      "ceras-explore",
      fmt::format("<h1>ceras-explore</h1>\n<p>{}A point or a name opens its report. "
                  "<a href=\"results.csv\">results.csv</a> has each variant's command, and "
                  "<a href=\"plot.svg\">plot.svg</a> the plot.</p>\n{}",
                  answer, comparisonHtml(comparison)));
}

}  // namespace ceras::explore
