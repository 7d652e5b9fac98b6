#include "support/text.hpp"
#include "tool/command_line.hpp"
#include "tool/progress_line.hpp"

namespace ceras {
namespace {

Outcome runWithProgress(const Invocation& invocation, const Registry& registry) {
  ProgressLine line(!invocation.quiet);
  return runJob(invocation.job, registry,
                [&](const std::string& activity) { line.show(activity); });
}

int run(const Invocation& invocation, const Registry& registry) {
  if (!invocation.answer.empty()) {
    answer(invocation.answer);
    return kDone;
  }
  const Outcome outcome = runWithProgress(invocation, registry);
  if (!invocation.quiet) say(summaryText(outcome, invocation.explain));
  if (invocation.explain) say(explanationText(outcome));
  say(warningText(outcome));
  if (outcome.failure.empty()) return kDone;
  return complain("ceras-opt", outcome.targetMissed ? kTargetMissed : kCheckFailed,
                  fmt::format("{}: {}{}", outcome.input, outcome.failure,
                              invocation.job.output.empty() ? "" : "\nNo model was written."));
}

}  // namespace

int optMain(int argc, const char* const* argv, const Registry& registry,
            const std::function<void(const Job&)>& beforeJob) {
  return runProgram("ceras-opt", [&] {
    const Invocation invocation = parseCommandLine(argc, argv, registry.passes);
    beforeJob(invocation.job);
    return run(invocation, registry);
  });
}

int optMain(int argc, const char* const* argv, const Registry& registry) {
  return optMain(argc, argv, registry, [](const Job&) {});
}

}  // namespace ceras
