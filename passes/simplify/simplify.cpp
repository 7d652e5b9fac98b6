#include "passes.hpp"

namespace ceras::passes {

namespace {

Rule keepingBits(Rule rule) {
  rule.keepsBits = true;
  return rule;
}

}  // namespace

Pass simplify() {
  // No-ops go before folding, so that an Identity of a weight becomes that weight and not a copy.
  Pass pass{.name = "simplify",
            .summary = "Fold constants and shapes; remove dead, repeated and no-op nodes",
            .removesDeadCode = true};
  for (const Rule& rule : noOpRules()) pass.rules.push_back(keepingBits(rule));
  pass.rules.push_back(foldConstants());
  for (const Rule& rule : inliningRules()) pass.rules.push_back(keepingBits(rule));
  // A Transpose that moves changes the order in which a reduction adds.
  for (const Rule& rule : transposeRules()) pass.rules.push_back(rule);
  for (const Rule& rule : layoutRules()) pass.rules.push_back(keepingBits(rule));
  pass.rules.push_back(keepingBits(mergeDuplicates()));
  return pass;
}

}  // namespace ceras::passes
