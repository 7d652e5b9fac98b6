#include "passes.hpp"

namespace ceras::passes {

Pass simplify() {
  // No-ops go before folding, so that an Identity of a weight becomes that weight and not a copy.
  Pass pass{.name = "simplify",
            .summary = "Fold constants and shapes; remove dead, repeated and no-op nodes",
            .rules = {removeNoOps(), foldConstants()},
            .removesDeadCode = true};
  for (const std::vector<Rule>& rules : {inliningRules(), transposeRules(), layoutRules()})
    pass.rules.insert(pass.rules.end(), rules.begin(), rules.end());
  pass.rules.push_back(mergeDuplicates());
  return pass;
}

}  // namespace ceras::passes
