// Accuracy against cost, as an SVG file that needs no style sheet and reads well in grey.
#include <algorithm>
#include <cmath>

#include "explore/comparison.hpp"
#include "support/text.hpp"

namespace ceras::explore {
namespace {

constexpr double kWidth = 640;
constexpr double kHeight = 420;
constexpr double kLeft = 62;
constexpr double kRight = 624;
constexpr double kTop = 36;
constexpr double kBottom = 350;
constexpr const char* kBlue = "#1b5fc1";
constexpr const char* kGrey = "#586574";

/// From round numbers around some values to positions.
struct Scale {
  Scale(const std::vector<double>& values, double most, double first, double last)
      : from(first), to(last) {
    const auto [least, greatest] = std::ranges::minmax(values);
    const double margin = greatest > least ? (greatest - least) / 16 : std::max(least / 16, 1e-6);
    const double rough = (greatest - least + 2 * margin) / 7;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : rough > power ? 2 : 1);
    low = step * std::floor(std::max(least - margin, 0.0) / step);
    high = std::min(step * std::ceil((greatest + margin) / step), most + margin);
  }

  double operator()(double value) const {
    return from + (to - from) * (std::clamp(value, low, high) - low) / (high - low);
  }
  std::vector<double> ticks() const {
    std::vector<double> ticks(static_cast<size_t>((high - low) / step + 1.001));
    for (size_t i = 0; i < ticks.size(); ++i) ticks[i] = low + step * static_cast<double>(i);
    return ticks;
  }

  double from;
  double to;
  double step;
  double low;
  double high;
};

struct Rectangle {
  double left, top, right, bottom;

  bool overlaps(const Rectangle& other) const {
    return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
  }
};

class Plot {
 public:
  Plot(const Comparison& comparison, std::vector<const Row*> rows, bool linked)
      : comparison_(comparison),
        rows_(std::move(rows)),
        linked_(linked),
        unit_(comparison.isTimed ? 1 : 1e6),
        x_(costs(), INFINITY, kLeft, kRight),
        y_(accuracies(), 100, kBottom, kTop) {}

  std::string draw() {
    drawAxes();
    std::string front;
    for (const Row* row : rows_) {
      if (row->isPareto)
        front += fmt::format(fmt::runtime(front.empty() ? "M{:.1f} {:.1f}" : "H{:.1f}V{:.1f}"),
                             xOf(*row), y_(*row->accuracy));
    }
    addPath(front, kBlue, R"(stroke-width="1.5")");
    for (const Row* row : rows_) drawPoint(*row);
    std::ranges::stable_sort(
        rows_, {}, [&](const Row* row) { return std::pair(!isBest(*row), !row->isPareto); });
    for (const Row* row : rows_) drawLabel(*row);
    drawKey();
    return std::move(svg_);
  }

 private:
  std::vector<double> costs() const {
    std::vector<double> costs(rows_.size());
    std::ranges::transform(rows_, costs.begin(),
                           [&](const Row* row) { return comparison_.costOf(*row) / unit_; });
    // One far off would crowd the points into a corner.
    if (comparison_.isTimed && comparison_.budgetMs && *comparison_.budgetMs < 3 * costs.back())
      costs.push_back(*comparison_.budgetMs);
    return costs;
  }

  std::vector<double> accuracies() const {
    std::vector<double> accuracies{comparison_.source};
    for (const Row* row : rows_) {
      accuracies.push_back(*row->accuracy);
      if (row->interval)
        accuracies.insert(accuracies.end(), row->interval->begin(), row->interval->end());
    }
    return accuracies;
  }

  double xOf(const Row& row) const { return x_(comparison_.costOf(row) / unit_); }
  size_t indexOf(const Row& row) const { return &row - comparison_.rows.data(); }
  bool isBest(const Row& row) const { return comparison_.best == indexOf(row); }

  void addPath(const std::string& path, const char* colour, const char* more = "") {
    svg_ += fmt::format("<path d=\"{}\" fill=\"none\" stroke=\"{}\" {}/>\n", path, colour, more);
  }
  void addText(double x, double y, const char* anchor, const std::string& text,
               const std::string& more = "") {
    svg_ += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\" {}>{}</text>\n", x, y,
                        anchor, more, escaped(text));
  }
  static std::string marker(double x, double y, bool isFilled, bool isRinged) {
    const auto circle = [&](double radius, const char* fill) {
      return fmt::format(
          R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}" fill="{}" stroke="{}" stroke-width="1.5"/>)", x,
          y, radius, fill, isFilled ? kBlue : kGrey);
    };
    return (isRinged ? circle(8, "white") : "") + circle(4, isFilled ? kBlue : "white");
  }

  void drawAxes() {
    constexpr const char* kGrid = "#e3e7ec";
    for (const double tick : x_.ticks()) {
      addPath(fmt::format("M{:.1f} {}V{}", x_(tick), kTop, kBottom), kGrid);
      addText(x_(tick), kBottom + 17, "middle", fmt::format("{:.6g}", tick));
    }
    for (const double tick : y_.ticks()) {
      addPath(fmt::format("M{} {:.1f}H{}", kLeft, y_(tick), kRight), kGrid);
      addText(kLeft - 7, y_(tick) + 4, "end", fmt::format("{:.6g}", tick));
    }
    addPath(fmt::format("M{} {}V{}H{}", kLeft, kTop, kBottom, kRight), "black");
    addText((kLeft + kRight) / 2, kBottom + 38, "middle",
            comparison_.isTimed ? "estimated time of a frame (ms)" : "MACs (millions)");
    addText(-(kTop + kBottom) / 2, 16, "middle", comparison_.metricName(),
            "transform=\"rotate(-90)\"");
    const double level = y_(comparison_.source);
    addPath(fmt::format("M{} {:.1f}H{}", kLeft, level, kRight), kGrey, R"(stroke-dasharray="2 3")");
    addText(kLeft + 5, level - 5, "start", "source", R"(font-style="italic")");
    taken_.push_back({kLeft, level - 17, kLeft + 48, level});
    if (!comparison_.isTimed || comparison_.budgetMs.value_or(INFINITY) > x_.high) return;
    const double limit = x_(*comparison_.budgetMs);
    addPath(fmt::format("M{:.1f} {}V{}", limit, kTop, kBottom), kGrey, R"(stroke-dasharray="6 4")");
    addText(limit - 5, kBottom - 6, "end", "budget", R"(font-style="italic")");
    taken_.push_back({limit - 48, kBottom - 18, limit, kBottom});
  }

  void drawPoint(const Row& row) {
    const double x = xOf(row);
    const double y = y_(*row.accuracy);
    if (row.interval) {
      addPath(fmt::format("M{0:.1f} {1:.1f}h6m-3 0V{2:.1f}m-3 0h6", x - 3, y_((*row.interval)[0]),
                          y_((*row.interval)[1])),
              row.isPareto ? kBlue : kGrey);
    }
    const std::vector<std::string> cells = cellsOf(comparison_, row);
    const std::vector<std::string> headings = headingsOf(comparison_);
    const std::string title = escaped(
        fmt::format("{}: {} {}, {} {}", row.name, cells[1], headings[1], headings[2], cells[2]));
    const bool isLink = linked_ && !row.link.empty();
    svg_ += fmt::format("<{0}{1} class=\"point\" data-row=\"{2}\"><title>{3}</title>{4}</{0}>\n",
                        isLink ? "a" : "g",
                        isLink ? fmt::format(" href=\"{}\"", escaped(row.link)) : "", indexOf(row),
                        title, marker(x, y, row.isPareto, isBest(row)));
    taken_.push_back({x - 6, y - 6, x + 6, y + 6});
  }

  /// At the first corner that is free. The table has the names that find no room.
  void drawLabel(const Row& row) {
    constexpr double kLetter = 5.6;
    const std::string text = shortened(printable(row.name), 44);
    const double width = kLetter * static_cast<double>(characterCount(text));
    for (const auto& [isRight, isBelow] :
         {std::pair(false, false), {true, true}, {true, false}, {false, true}}) {
      const double x = xOf(row) + (isRight ? 9 : -9);
      const double y = y_(*row.accuracy) + (isBelow ? 16 : -8);
      const Rectangle place{isRight ? x : x - width, y - 10, isRight ? x + width : x, y + 2};
      if (place.left < kLeft + 2 || place.right > kWidth || place.bottom > kBottom ||
          std::ranges::any_of(taken_,
                              [&](const Rectangle& other) { return place.overlaps(other); }))
        continue;
      taken_.push_back(place);
      return addText(x, y, isRight ? "start" : "end", text,
                     fmt::format(R"(font-size="11" fill="{}")", row.isPareto ? "black" : kGrey));
    }
  }

  void drawKey() {
    double x = kLeft + 8;
    const auto add = [&](const std::string& text, bool isFilled, bool isRinged) {
      svg_ += marker(x, 16, isFilled, isRinged);
      addText(x + 13, 20, "start", text);
      x += 44 + 6.2 * static_cast<double>(text.size());
    };
    add("Pareto front", true, false);
    if (!rows_.back()->isPareto) add("beaten", false, false);
    if (comparison_.best) add("chosen", true, true);
    const bool hasBars =
        std::ranges::any_of(rows_, [](const Row* row) { return row->interval.has_value(); });
    addText(kLeft, kHeight - 10, "start",
            fmt::format("Measured{} on {}.{}", comparison_.best ? " and chosen" : "",
                        counted(rows_[0]->samples, "sample"),
                        hasBars ? " A bar is the 95% interval of the change from the source." : ""),
            fmt::format(R"(font-size="11" fill="{}")", kGrey));
  }

  const Comparison& comparison_;
  /// At first by their cost.
  std::vector<const Row*> rows_;
  bool linked_;
  double unit_;
  Scale x_;
  Scale y_;
  std::vector<Rectangle> taken_;
  std::string svg_;
};

}  // namespace

std::string plotSvg(const Comparison& comparison, bool linked) {
  std::vector<const Row*> rows;
  for (const Row& row : comparison.rows) {
    if (comparison.isRanked(row)) rows.push_back(&row);
  }
  std::ranges::stable_sort(rows, {}, [&](const Row* row) { return comparison.costOf(*row); });
  return fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"plot\" width=\"{0}\" height=\"{1}\" "
      "viewBox=\"0 0 {0} {1}\" font-family=\"Helvetica, Arial, sans-serif\" font-size=\"12\" "
      "aria-label=\"Accuracy against cost\">\n<rect width=\"{0}\" height=\"{1}\" "
      "fill=\"white\"/>\n{2}</svg>\n",
      kWidth, rows.empty() ? 40 : kHeight,
      rows.empty() ? "<text y=\"24\">Nothing has been measured on samples.</text>\n"
                   : Plot(comparison, rows, linked).draw());
}

}  // namespace ceras::explore
