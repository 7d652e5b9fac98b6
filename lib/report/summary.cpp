#include <algorithm>
#include <cmath>

#include "report/outcome.hpp"
#include "report/sections.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

using Counts = std::map<std::string, size_t>;
using CheckedRewrites = std::vector<const Verification::CheckedRewrite*>;

std::string row(std::string_view label, std::string_view before, std::string_view after) {
  return fmt::format("{:<34}{:>15}{:>15}\n", printable(label), before, after);
}

/// The most frequent first.
std::string countRows(const Counts& before, const Counts& after) {
  std::map<std::string, std::pair<size_t, size_t>> both;
  for (const auto& [name, count] : before) both[name].first = count;
  for (const auto& [name, count] : after) both[name].second = count;
  std::vector<std::pair<std::string, std::pair<size_t, size_t>>> rows(both.begin(), both.end());
  std::stable_sort(rows.begin(), rows.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  const auto cell = [](size_t count) {
    return count == 0 ? "-" : withCommas(static_cast<double>(count));
  };
  std::string text;
  for (const auto& [name, counts] : rows)
    text += row("  " + name, cell(counts.first), cell(counts.second));
  return text;
}

std::string macsCell(const Statistics& statistics) {
  if (statistics.macsComplete) return withCommas(statistics.macs);
  return statistics.macs == 0 ? "unknown" : "> " + withCommas(statistics.macs);
}

std::string tableText(const Statistics& before, const Statistics& after, bool brief) {
  std::string text = row("", "before", "after");
  text += row("Layers", withCommas(static_cast<double>(before.layers)),
              withCommas(static_cast<double>(after.layers)));
  if (!brief) text += countRows(before.layersByType, after.layersByType);
  if (!brief && !(before.fusedActivations.empty() && after.fusedActivations.empty()))
    text += "Fused activations\n" + countRows(before.fusedActivations, after.fusedActivations);
  text += row("Parameters", withCommas(before.parameters), withCommas(after.parameters));
  text += row("MACs", macsCell(before), macsCell(after));
  if (!before.macsComplete) text += "  Some sizes are dynamic; --input-shape fixes them.\n";
  return text;
}

/// Those that were checked, the largest error first.
CheckedRewrites checkedRewrites(const Verification& verification, bool approximate) {
  CheckedRewrites list;
  for (const auto& rewrite : verification.rewrites) {
    if (rewrite.approximate == approximate && !rewrite.verdict.gap) list.push_back(&rewrite);
  }
  std::stable_sort(list.begin(), list.end(), [](const auto* a, const auto* b) {
    return a->verdict.discrepancy.overall > b->verdict.discrepancy.overall;
  });
  return list;
}

std::string approximationText(const Verification& verification) {
  constexpr size_t kLayersShown = 5;
  const CheckedRewrites rewrites = checkedRewrites(verification, true);
  if (rewrites.empty()) return {};
  std::string text = fmt::format("Approximation: {}, measured and not judged\n",
                                 counted(rewrites.size(), "rewrite"));
  for (size_t i = 0; i < std::min(kLayersShown, rewrites.size()); ++i)
    text += fmt::format("  layer '{}': {}\n", printable(rewrites[i]->layer),
                        rewrites[i]->verdict.discrepancy.describe());
  if (rewrites.size() > kLayersShown)
    text += fmt::format("  and {} with smaller errors; --report lists all\n",
                        counted(rewrites.size() - kLayersShown, "layer"));
  for (const auto& output : verification.outputs) {
    if (output.approximate)
      text += fmt::format("  output '{}': {}\n", printable(output.name),
                          output.approximate->describe());
  }
  return text;
}

std::string verificationText(const Verification& verification) {
  using Status = Verification::Status;
  if (verification.status == Status::Failed) return "Verification: FAILED\n";
  std::string text = fmt::format(
      "Verification: {}\n", verification.status == Status::Passed           ? "passed"
                            : verification.status == Status::PassedWithGaps ? "passed, with gaps"
                                                                            : "INCOMPLETE");
  if (const CheckedRewrites exact = checkedRewrites(verification, false); !exact.empty()) {
    text +=
        fmt::format("  {}, each on its own: error at most {:.1e}\n",
                    counted(exact.size(), "exact rewrite"), exact[0]->verdict.discrepancy.overall);
  }
  for (const auto& output : verification.outputs) {
    text += fmt::format("  output '{}': {}\n", printable(output.name),
                        output.exact ? output.exact->describe() : "not checked");
  }
  return text + approximationText(verification);
}

/// One line for each cause, which shows its first gap.
std::string gapLines(const std::vector<Gap>& gaps) {
  const auto causeOf = [](const Gap& gap) { return gap.cause.empty() ? gap.message : gap.cause; };
  std::map<std::string, std::set<std::string_view>> byCause;
  for (const Gap& gap : gaps) byCause[causeOf(gap)].insert(gap.message);
  std::string text;
  for (const Gap& gap : gaps) {
    const auto alike = byCause.extract(causeOf(gap));
    if (!alike) continue;
    const size_t more = alike.mapped().size() - 1;
    text += "not checked: " + printable(gap.message) +
            (more > 0 ? fmt::format("; and {} more like it\n", more) : "\n");
  }
  return text;
}

std::string rewritesText(const std::vector<PassRecord>& passes, bool brief) {
  if (passes.empty()) return {};
  std::string rows;
  std::vector<std::string> applied;
  for (const PassRecord& pass : passes) {
    const std::string count = withCommas(static_cast<double>(pass.rewrites));
    rows += row("  " + pass.name, "", pass.rewrites == 0 ? "-" : count);
    if (pass.rewrites > 0) applied.push_back(printable(pass.name) + " " + count);
  }
  return brief ? fmt::format("Rewrites: {}\n", applied.empty() ? "none" : join(applied, ", "))
               : "Rewrites\n" + rows;
}

std::string writtenText(const Outcome& outcome, bool brief) {
  std::vector<std::string> paths;
  for (const std::string& path : outcome.written) {
    if (!brief || outcome.project.empty() || !path.starts_with(outcome.project))
      paths.push_back(printable(path));
  }
  if (const size_t rest = outcome.written.size() - paths.size())
    paths.push_back(fmt::format("{} in {}", counted(rest, "file"), printable(outcome.project)));
  if (paths.empty()) return {};
  constexpr size_t kFewPaths = 4;
  return brief && paths.size() > kFewPaths ? "Written: " + join(paths, ", ") + "\n"
                                           : "Written\n  " + join(paths, "\n  ") + "\n";
}

std::string notesText(const Outcome& outcome) {
  std::string text;
  if (!outcome.passes.empty() && outcome.after.overridable > 0) {
    text += fmt::format(
        "The model lists {} among its inputs, so they are not folded; "
        "--freeze-weights makes them constants.\n",
        counted(outcome.after.overridable, "weight"));
  }
  if (!outcome.passes.empty() && outcome.after.packed > 0) {
    text += fmt::format(
        "The model stores {} in a smaller type, so they are not folded; "
        "--unpack-weights widens them.\n",
        counted(outcome.after.packed, "weight"));
  }
  for (const std::string& note : outcome.notes) text += printable(note) + "\n";
  return text;
}

}  // namespace

std::string summaryText(const Outcome& outcome, bool explained) {
  constexpr size_t kMostLines = 39;
  // In the order in which they give way.
  enum Rank { Written, Rewrites, Advice, Errors, Table, Placed, LeftOnCpu, Rest };
  Sections sections;
  const auto add = [&](Rank rank, const auto& text) {
    sections.add(text(false), rank, text(true));
  };
  const auto& placement = outcome.placement;
  if (placement) {
    sections.keep(estimateText(*placement));
    add(Advice, [&](bool brief) { return adviceText(*placement, brief ? 3 : SIZE_MAX); });
  }
  sections.keep(printable(outcome.input) +
                (outcome.output.empty() ? "" : " -> " + printable(outcome.output)) + "\n");
  add(Table, [&](bool brief) { return tableText(outcome.before, outcome.after, brief); });
  add(Rewrites, [&](bool brief) { return rewritesText(outcome.passes, brief); });
  sections.add(notesText(outcome), Rest);
  if (outcome.verification) sections.add(verificationText(*outcome.verification), Rest);
  if (outcome.pruning) sections.keep(pruningText(*outcome.pruning));
  if (outcome.quantization) sections.add(quantizationText(*outcome.quantization), Rest);
  if (outcome.accuracy) sections.add(accuracyText(*outcome.accuracy), Rest);
  if (outcome.loss && outcome.loss->onCalibration)
    sections.keep(fmt::format("Accuracy: {}, in {}\n", outcome.loss->describe(),
                              counted(outcome.loss->samples, "sample")));
  if (outcome.quantization && !explained)
    add(Errors, [&](bool brief) { return worstLayersText(outcome, brief ? 1 : 3); });
  if (placement) {
    add(Placed, [&](bool brief) { return placementText(outcome, brief); });
    add(LeftOnCpu, [&](bool brief) { return leftOnCpuText(*placement, brief); });
  }
  add(Written, [&](bool brief) { return writtenText(outcome, brief); });
  return explained ? sections.whole() : sections.within(kMostLines, "--explain shows more.");
}

std::string warningText(const Outcome& outcome) {
  std::string text;
  for (const std::string& warning : outcome.warnings)
    text += "warning: " + printable(warning) + "\n";
  if (!outcome.verification) return text;
  std::vector<Gap> gaps = outcome.verification->gaps;
  for (const auto& rewrite : outcome.verification->rewrites) {
    const std::optional<Gap>& gap = rewrite.verdict.gap;
    if (!gap) continue;
    gaps.push_back(
        {fmt::format("pass '{}' at layer '{}': {}", rewrite.pass, rewrite.layer, gap->message),
         gap->unsupported, rewrite.pass + ": " + (gap->cause.empty() ? gap->message : gap->cause)});
  }
  return text + gapLines(gaps);
}

std::string explanationText(const Outcome& outcome) {
  constexpr size_t kLayersShown = 10;
  std::string text = worstLayersText(outcome, kLayersShown);
  if (outcome.pruning) text += channelsText(*outcome.pruning);
  if (outcome.fitting) text += fittingText(*outcome.fitting);
  text += outcome.remarks.empty() ? "No candidate was left alone.\n" : "Left alone\n";
  for (const Remark& remark : outcome.remarks)
    text += printable(fmt::format("  {}: '{}': {} [{}]", remark.pass, remark.layer, remark.reason,
                                  remark.code)) +
            "\n";
  return text;
}

}  // namespace ceras
