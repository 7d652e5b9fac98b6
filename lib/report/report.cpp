#include <cmath>

#include "ops/bind.hpp"
#include "report/outcome.hpp"
#include "support/json_tree.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

JsonTree spellCounts(const std::map<std::string, size_t>& counts) {
  JsonTree object = JsonTree::object();
  for (const auto& [name, count] : counts) addKey(object, printable(name), count);
  return object;
}

JsonTree spellStatistics(const Statistics& statistics) {
  return {{"layers", statistics.layers},
          {"layers_by_type", spellCounts(statistics.layersByType)},
          {"fused_activations", spellCounts(statistics.fusedActivations)},
          {"parameters", std::round(statistics.parameters)},
          {"macs", std::round(statistics.macs)},
          {"macs_complete", statistics.macsComplete}};
}

/// Three digits say enough, and null stands for a mismatch that has no size.
JsonTree spellDiscrepancy(const std::optional<Discrepancy>& discrepancy) {
  if (!discrepancy) return nullptr;
  JsonTree object{{"relative", withDigits(3, discrepancy->overall)},
                  {"worst_channel", withDigits(3, discrepancy->channel)},
                  {"max_abs", withDigits(3, discrepancy->largest)}};
  addIfAny(object, {{"mismatch", discrepancy->mismatch}});
  return object;
}

JsonTree spellCheckedRewrite(const Verification::CheckedRewrite& rewrite) {
  const RewriteVerdict& verdict = rewrite.verdict;
  JsonTree object{{"pass", rewrite.pass},
                  {"rule", rewrite.rule},
                  {"layer", rewrite.layer},
                  {"approximate", rewrite.approximate},
                  {"error", verdict.gap ? JsonTree() : spellDiscrepancy(verdict.discrepancy)}};
  if (verdict.gap) object["not_checked"] = verdict.gap->message;
  return object;
}

JsonTree spellVerification(const Verification& verification) {
  using Status = Verification::Status;
  const Status status = verification.status;
  const auto spellOutput = [](const Verification::CheckedOutput& output) -> JsonTree {
    return {{"name", output.name},
            {"error", spellDiscrepancy(output.exact)},
            {"approximation_error", spellDiscrepancy(output.approximate)}};
  };
  return {{"status", status == Status::Passed           ? "passed"
                     : status == Status::PassedWithGaps ? "passed_with_gaps"
                     : status == Status::Incomplete     ? "incomplete"
                                                        : "failed"},
          {"samples", verification.samples.size()},
          {"gaps", jsonList(verification.gaps, std::mem_fn(&Gap::message))},
          {"outputs", jsonList(verification.outputs, spellOutput)},
          {"rewrites", jsonList(verification.rewrites, spellCheckedRewrite)}};
}

JsonTree spellPass(const PassRecord& pass) {
  return {{"name", pass.name}, {"rewrites", pass.rewrites}};
}

JsonTree spellChange(const Outcome::Change& change) {
  return {{"layer", change.layer},
          {"type", change.type},
          {"pass", change.pass},
          {"from", change.origins}};
}

JsonTree spellRemark(const Remark& remark) {
  return {{"pass", remark.pass},
          {"layer", remark.layer},
          {"code", remark.code},
          {"reason", remark.reason}};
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

JsonTree reportJson(const Outcome& outcome) {
  const JsonTree null;
  return {{"format", "ceras-report"},
          {"version", 1},
          {"input", outcome.input},
          {"output", outcome.output.empty() ? null : JsonTree(outcome.output)},
          {"failure", outcome.failure.empty() ? null : JsonTree(outcome.failure)},
          {"warnings", outcome.warnings},
          {"notes", outcome.notes},
          {"before", spellStatistics(outcome.before)},
          {"after", spellStatistics(outcome.after)},
          {"stored_bytes", std::round(outcome.after.parameterBytes)},
          {"passes", jsonList(outcome.passes, spellPass)},
          {"changes", jsonList(outcome.changes, spellChange)},
          {"remarks", jsonList(outcome.remarks, spellRemark)},
          {"accuracy", outcome.accuracy ? accuracyJson(outcome) : null},
          {"approximated", outcome.approximated},
          {"loss", outcome.loss ? lossJson(*outcome.loss) : null},
          {"quantization", outcome.quantization ? quantizationJson(*outcome.quantization) : null},
          {"pruning", outcome.pruning ? pruningJson(*outcome.pruning) : null},
          {"placement", outcome.placement ? placementJson(outcome) : null},
          {"verification", outcome.verification ? spellVerification(*outcome.verification) : null}};
}

}  // namespace ceras
