#include "report/sections.hpp"

#include <algorithm>
#include <climits>

namespace ceras {
namespace {

constexpr int kKept = INT_MAX;

size_t linesOf(const std::string& text) { return std::ranges::count(text, '\n'); }

}  // namespace

void Sections::add(std::string text, int rank, std::string brief) {
  parts_.push_back({std::move(text), rank, std::move(brief)});
}

void Sections::keep(std::string text) { add(std::move(text), kKept, {}); }

std::string Sections::whole() const {
  std::string text;
  for (const Part& part : parts_) text += part.text;
  return text;
}

std::string Sections::within(size_t lines, const std::string& remark) const {
  if (linesOf(whole()) <= lines) return whole();
  Sections shorter = *this;
  std::vector<Part*> order;
  for (Part& part : shorter.parts_) {
    if (part.rank != kKept) order.push_back(&part);
  }
  std::ranges::stable_sort(order, {}, &Part::rank);
  const auto isLong = [&] { return linesOf(shorter.whole()) >= lines; };
  for (Part* part : order) {
    if (isLong()) part->text = part->brief;
  }
  while (isLong() && !order.empty()) {
    std::string& text = (*std::ranges::max_element(order, {}, [](Part* part) {
                          return linesOf(part->text);
                        }))->text;
    if (linesOf(text) < 2) break;
    text.erase(text.rfind('\n', text.size() - 2) + 1);
  }
  return shorter.whole() + remark + "\n";
}

}  // namespace ceras
