#include <cmath>

#include "ops/bind.hpp"
#include "report/outcome.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

std::string spellCounts(const std::map<std::string, size_t>& counts) {
  JsonObject object;
  for (const auto& [name, count] : counts) object.add(printable(name), std::to_string(count));
  return object.str();
}

std::string spellStatistics(const Statistics& statistics) {
  return JsonObject()
      .add("layers", std::to_string(statistics.layers))
      .add("layers_by_type", spellCounts(statistics.layersByType))
      .add("fused_activations", spellCounts(statistics.fusedActivations))
      .add("parameters", fmt::format("{:.0f}", statistics.parameters))
      .add("macs", fmt::format("{:.0f}", statistics.macs))
      .add("macs_complete", statistics.macsComplete ? "true" : "false")
      .str(true);
}

/// Three digits say enough, and null stands for a mismatch that has no size.
std::string spellError(double error) {
  return std::isfinite(error) ? fmt::format("{:.3g}", error) : "null";
}

std::string spellDiscrepancy(const std::optional<Discrepancy>& discrepancy) {
  if (!discrepancy) return "null";
  return JsonObject()
      .add("relative", spellError(discrepancy->overall))
      .add("worst_channel", spellError(discrepancy->channel))
      .add("max_abs", spellError(discrepancy->largest))
      .addTextIfAny("mismatch", discrepancy->mismatch)
      .str();
}

std::string spellCheckedRewrite(const Verification::CheckedRewrite& rewrite) {
  const RewriteVerdict& verdict = rewrite.verdict;
  return JsonObject()
      .addText("pass", rewrite.pass)
      .addText("rule", rewrite.rule)
      .addText("layer", rewrite.layer)
      .add("approximate", rewrite.approximate ? "true" : "false")
      .add("error", verdict.gap ? "null" : spellDiscrepancy(verdict.discrepancy))
      .addTextIfAny("not_checked", verdict.gap ? verdict.gap->message : "")
      .str();
}

std::string spellVerification(const Verification& verification) {
  using Status = Verification::Status;
  const Status status = verification.status;
  const auto spellOutput = [](const Verification::CheckedOutput& output) {
    return JsonObject()
        .addText("name", output.name)
        .add("error", spellDiscrepancy(output.exact))
        .add("approximation_error", spellDiscrepancy(output.approximate))
        .str();
  };
  return JsonObject()
      .addText("status", status == Status::Passed           ? "passed"
                         : status == Status::PassedWithGaps ? "passed_with_gaps"
                         : status == Status::Incomplete     ? "incomplete"
                                                            : "failed")
      .add("samples", std::to_string(verification.samples.size()))
      .add("gaps",
           jsonList(
               verification.gaps, [](const Gap& gap) { return jsonText(gap.message); }, true))
      .add("outputs", jsonList(verification.outputs, spellOutput, true))
      .add("rewrites", jsonList(verification.rewrites, spellCheckedRewrite, true))
      .str(true);
}

std::string spellPass(const PassRecord& pass) {
  return JsonObject()
      .addText("name", pass.name)
      .add("rewrites", std::to_string(pass.rewrites))
      .str();
}

std::string spellChange(const Outcome::Change& change) {
  return JsonObject()
      .addText("layer", change.layer)
      .addText("type", change.type)
      .addText("pass", change.pass)
      .add("from", jsonList(change.origins, jsonText))
      .str();
}

std::string spellRemark(const Remark& remark) {
  return JsonObject()
      .addText("pass", remark.pass)
      .addText("layer", remark.layer)
      .addText("code", remark.code)
      .addText("reason", remark.reason)
      .str();
}

}  // namespace

std::vector<Outcome::Change> changesIn(const Graph& graph) {
  std::vector<Outcome::Change> changes;
  forEachGraph(graph, [&](const Graph& nested) {
    for (const GraphNode& node : nested.nodes()) {
      if (!node.origins.empty())
        changes.push_back({node.name(),
                           layerType(node),
                           node.rewrittenBy,
                           {node.origins.begin(), node.origins.end()}});
    }
  });
  return changes;
}

std::string reportJson(const Outcome& outcome) {
  const auto textOrNull = [](const std::string& text) {
    return text.empty() ? "null" : jsonText(text);
  };
  return JsonObject()
             .addText("format", "ceras-report")
             .add("version", "1")
             .addText("input", outcome.input)
             .add("output", textOrNull(outcome.output))
             .add("failure", textOrNull(outcome.failure))
             .add("warnings", jsonList(outcome.warnings, jsonText, true))
             .add("notes", jsonList(outcome.notes, jsonText, true))
             .add("before", spellStatistics(outcome.before))
             .add("after", spellStatistics(outcome.after))
             .add("passes", jsonList(outcome.passes, spellPass, true))
             .add("changes", jsonList(outcome.changes, spellChange, true))
             .add("remarks", jsonList(outcome.remarks, spellRemark, true))
             .add("accuracy", outcome.accuracy ? accuracyJson(outcome) : "null")
             .add("quantization",
                  outcome.quantization ? quantizationJson(*outcome.quantization) : "null")
             .add("placement", outcome.placement ? placementJson(outcome) : "null")
             .add("verification",
                  outcome.verification ? spellVerification(*outcome.verification) : "null")
             .str(true) +
         '\n';
}

}  // namespace ceras
