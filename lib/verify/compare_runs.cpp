#include "verify/compare_runs.hpp"

#include "rewrite/driver.hpp"
#include "support/memory.hpp"
#include "support/text.hpp"
#include "verify/selections.hpp"

namespace ceras {

RunComparison::RunComparison(const Graph& before, const ModelRun& want, const Graph& after,
                             const ModelRun& got, const std::vector<Sample>& samples)
    : before_(before),
      want_(want),
      after_(after),
      got_(got),
      samples_(samples),
      tolerance_(Tolerance::forModel(precisionOf(before))) {}

std::optional<Discrepancy> RunComparison::of(size_t output) {
  const std::string& name = before_.outputs()[output]->name();
  const Tensors& want = want_.outputs[output];
  const Tensors& got = got_.outputs[output];
  if (want.empty() || got.empty()) {
    if (!got_.refusedInputs() || want_.refusedInputs()) return std::nullopt;
    fail<CheckFailed>("output '{}' can no longer be computed: {}", name, got_.gaps[0].message);
  }
  Discrepancy found = allocating([&] { return fmt::format("comparing output '{}'", name); },
                                 [&] { return compareResults(got, want, tolerance_); });
  if (found.withinTolerance) return found;
  if (!wideWant_) {
    wideWant_ = runModel(before_, samples_, {.wide = true});
    wideGot_ = runSelectingAlike(before_, after_, samples_, tolerance_);
    if (!wideGot_) wideGot_ = runModel(after_, samples_, {.wide = true});
  }
  if (wideWant_->outputs[output].empty() || wideGot_->outputs[output].empty()) return found;
  return compareResults(wideGot_->outputs[output], wideWant_->outputs[output], tolerance_, want);
}

}  // namespace ceras
