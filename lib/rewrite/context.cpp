#include "rewrite/context.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace ceras {

void runStages(const std::vector<Stage>& stages, PassContext context) {
  const auto hasStep = [](const Stage& stage) {
    return std::any_of(stage.begin(), stage.end(),
                       [](const Pass* pass) { return !!pass->wholeModel; });
  };
  // It keeps every folded weight in memory, so it is held only for a step.
  std::optional<Model> source;
  if (std::any_of(stages.begin(), stages.end(), hasStep))
    context.source = &source.emplace(context.model.clone());
  for (const Stage& stage : stages) {
    Stage withRules = stage;
    std::erase_if(withRules,
                  [](const Pass* pass) { return pass->rules.empty() && pass->wholeModel; });
    withContext([&] { return context.model.files.at(0); },
                [&] {
                  if (!withRules.empty())
                    runPipeline(context.model, {withRules}, *context.observer, context.log.records);
                });
    for (const Pass* pass : stage) {
      if (pass->wholeModel) pass->wholeModel(context);
    }
  }
}

}  // namespace ceras
