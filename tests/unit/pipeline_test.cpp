// A job needs no command line.
#include <filesystem>

#include "fixtures.hpp"
#include "pipeline/checks.hpp"

namespace ceras::test {
namespace {

TEST_CASE("a job that contradicts itself is refused before any file is read") {
  const auto refusal = [](const Job& job, const std::string& message) {
    CHECK_THROWS_WITH(runJob(job, builtins(), [](const std::string&) {}),
                      ContainsSubstring(message));
  };
  refusal({}, "no model");
  refusal({.input = "absent", .fit = true}, "--fit requires --target");
  refusal({.input = "absent", .recover = true}, "needs --calibration");
  refusal({.input = "absent", .steps = {{Step::Pass, "fuse"}}}, "no pass 'fuse'");
}

TEST_CASE("a job runs its steps in its order, and a plug-in's whole-model step among them") {
  Registry registry;
  registry.passes.add({.name = "count", .wholeModel = [](PassContext& context) {
                         context.note(std::to_string(context.nodes().size()));
                       }});
  const Step count{Step::Pass, "count"};
  const Job job{.input = std::filesystem::path(CERAS_EXAMPLES) / "passes/fuse-bn.json",
                .steps = {count, {Step::Pass, "fuse-bn"}, count},
                .verify = true};
  const Outcome outcome = runJob(job, registry, [](const std::string&) {});
  CHECK(outcome.failure.empty());
  CHECK(outcome.after.layers < outcome.before.layers);
  CHECK(outcome.notes ==
        std::vector{std::to_string(outcome.before.layers), std::to_string(outcome.after.layers)});
}

}  // namespace
}  // namespace ceras::test
