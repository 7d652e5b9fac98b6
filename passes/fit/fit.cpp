#include "fit/fit.hpp"

#include <algorithm>

#include "ops/integer.hpp"

namespace ceras::fit {
namespace {

using Plan = std::vector<const Option*>;

Cost::Rank changeOf(const Option& option) {
  Cost::Rank change = option.after.rank();
  std::transform(change.begin(), change.end(), option.before.rank().begin(), change.begin(),
                 std::minus());
  return change;
}

/// The best first.
Plan ranked(const std::vector<Option>& options) {
  Plan all;
  for (const Option& option : options) all.push_back(&option);
  std::stable_sort(all.begin(), all.end(),
                   [](const Option* a, const Option* b) { return changeOf(*a) < changeOf(*b); });
  return all;
}

/// The best that gain something, and share no layer.
Plan planOf(const std::vector<Option>& options) {
  Plan plan;
  std::set<size_t> taken;
  for (const Option* option : ranked(options)) {
    const auto isTaken = [&](size_t layer) { return taken.contains(layer); };
    if (option->after.rank() >= option->before.rank() ||
        std::ranges::any_of(option->layers, isTaken))
      continue;
    taken.insert(option->layers.begin(), option->layers.end());
    plan.push_back(option);
  }
  return plan;
}

/// The steps of all options, so that each rule runs once for each place in a sequence.
std::vector<Step> stepsOf(const Plan& plan) {
  std::map<std::pair<size_t, size_t>, Step> merged;
  for (const Option* option : plan) {
    for (size_t i = 0; i < option->steps.size(); ++i) {
      const Step& step = option->steps[i];
      merged.try_emplace({i, step.move}, Step{step.move})
          .first->second.roots.insert(step.roots.begin(), step.roots.end());
    }
  }
  std::vector<Step> steps;
  steps.reserve(merged.size());
  for (auto& entry : merged) steps.push_back(std::move(entry.second));
  return steps;
}

Hints hintsOf(const Options& options, const Placement& placement, const std::vector<Move>& moves) {
  const auto isApproximate = [&](const Step& step) { return moves[step.move].rule.approximate; };
  Hints hints;
  for (const Option& option : options.single) {
    const Cost& old = option.before;
    if (std::pair(option.after.cpuMacs, option.after.cpuLayers) >=
        std::pair(old.cpuMacs, old.cpuLayers))
      continue;
    for (const size_t index : option.layers)
      hints.emplace(
          placement.layers[index].name,
          Hint{option.ruleNames(moves), std::ranges::any_of(option.steps, isApproximate)});
  }
  return hints;
}

class Fitter {
 public:
  Fitter(Rewriter& rewriter, const FitOptions& options, const Progress& progress)
      : rewriter_(rewriter),
        progress_(progress),
        model_(rewriter.model()),
        target_(options.target),
        outlook_{options.sizes} {
    for (const std::string& path : options.ruleFiles) {
      for (rules::UserRule& rule : rules::loadRules(path, model_).rules) {
        if (!rule.expected) moves_.push_back({rule.name, std::move(rule)});
      }
    }
    for (Move& move : libraryMoves(model_, target_, outlook_)) moves_.push_back(std::move(move));
    std::erase_if(moves_, [&](const Move& move) {
      return move.rule.approximate && !options.allowApproximate;
    });
  }

  Fitting run() {
    constexpr int kMostRounds = 8;  // Each one gains, so this only bounds the time.
    fitting_.timed = target_.isTimed();
    fitting_.before = Cost::of(place(model_, target_, outlook_), target_);
    for (int round = 0; round < kMostRounds && improve(); ++round) {
    }
    if (!outlook_.padded.empty()) {
      fitting_.counts[kPadChannels] = padChannels(rewriter_, target_, outlook_);
      outlook_.padded.clear();
    }
    fitting_.after = Cost::of(place(model_, target_, outlook_), target_);
    return std::move(fitting_);
  }

 private:
  /// One round. The options' own costs only propose plans; that of the whole model decides.
  bool improve() {
    progress_("fitting the circuit");
    const Placement placement = place(model_, target_, outlook_);
    const Options options = explore(model_, placement, target_, outlook_, moves_);
    fitting_.sequences += options.sequences;
    fitting_.hints = hintsOf(options, placement, moves_);
    const Plan joint = planOf(options.joint);
    Plan best;
    Cost least = Cost::of(placement, target_);
    for (const Plan& plan :
         {planOf(options.single), joint, Plan(joint.begin(), joint.begin() + !joint.empty())}) {
      if (plan.empty()) continue;
      Model sketch = model_.clone();
      Outlook outlook = outlook_;
      carryOut(plan, outlook, [&](const Move& move, const rules::Application& how) {
        rules::applyRule(move.rule, sketch, {how.takes, true});
      });
      const Cost cost = Cost::of(place(sketch, target_, outlook), target_);
      if (cost.rank() < least.rank()) std::tie(best, least) = std::pair(plan, cost);
    }
    explain(best, options, placement);
    carryOut(best, outlook_, [&](const Move& move, const rules::Application& how) {
      const size_t count = rules::applyRule(move.rule, rewriter_, how).sites.size();
      if (count > 0) fitting_.counts[move.name] += count;
    });
    return !best.empty();
  }

  void carryOut(const Plan& plan, Outlook& outlook,
                const std::function<void(const Move&, const rules::Application&)>& apply) const {
    for (const Step& step : stepsOf(plan))
      apply(moves_[step.move],
            {[&](const Layers& match) { return step.roots.contains(match[0]->name()); }});
    for (const Option* option : plan)
      outlook.padded.insert(option->padded.begin(), option->padded.end());
  }

  void explain(Plan plan, const Options& options, const Placement& placement) {
    constexpr size_t kMostRejected = 3;
    std::map<size_t, Plan> rivals;
    for (const Option* option : ranked(options.single)) {
      for (const size_t layer : option->layers) rivals[layer].push_back(option);
    }
    std::sort(plan.begin(), plan.end(),
              [](const Option* a, const Option* b) { return a->layers < b->layers; });
    for (const Option* option : plan) {
      Fitting::Choice choice{{}, {option->ruleNames(moves_), option->before, option->after}};
      for (const size_t layer : option->layers)
        choice.layers.push_back(placement.layers[layer].name);
      std::set<std::vector<std::string>> listed{choice.chosen.rules};
      for (const Option* rival : rivals[option->layers[0]]) {
        if (choice.rejected.size() < kMostRejected &&
            listed.insert(rival->ruleNames(moves_)).second)
          choice.rejected.push_back({rival->ruleNames(moves_), rival->before, rival->after});
      }
      fitting_.choices.push_back(std::move(choice));
    }
  }

  Rewriter& rewriter_;
  const Progress& progress_;
  const Model& model_;
  const Target& target_;
  Outlook outlook_;
  std::vector<Move> moves_;
  Fitting fitting_;
};

}  // namespace

Fitting fitModel(Rewriter& rewriter, const FitOptions& options, const Progress& progress) {
  if (ops::hasIntegerLayers(rewriter.model().graph))
    rewriter.warn("--fit rewrites no integer layer; give it the float model, with --quantize");
  if (!options.advises || !options.target.isTimed())
    return Fitter(rewriter, options, progress).run();
  const Model source = rewriter.model().clone();
  Fitting fitting = Fitter(rewriter, options, progress).run();
  if (fitting.choices.empty()) return fitting;
  // The layers that a new unit would run may be gone now, so it is the source that shows its worth.
  for (const Change& change : changesTo(options.target)) {
    if (!change.addsUnit ||
        place(source, change.target, {options.sizes}).countOn(change.target.units.back().name) == 0)
      continue;
    Model model = source.clone();
    Rewriter other(model);
    const FitOptions changed{change.target, options.sizes, options.ruleFiles,
                             options.allowApproximate};
    const Cost after = Fitter(other, changed, progress).run().after;
    fitting.savings[change.key] = (fitting.after.picoseconds - after.picoseconds) / 1e9;
  }
  return fitting;
}

Placement placeWithHints(const Model& model, const Target& target, const quant::SizeModel& sizes,
                         const Fitting* fitting) {
  const Outlook outlook{sizes};
  Placement placement = place(model, target, outlook);
  Hints hints;
  if (!ops::hasIntegerLayers(model.graph) && placement.countOn(kCpu) > 0) {
    std::vector<Move> moves = libraryMoves(model, target, outlook);
    if (fitting) {  // It has tried the exact rules.
      hints = fitting->hints;
      std::erase_if(moves, [](const Move& move) { return !move.rule.approximate; });
    }
    hints.merge(hintsOf(explore(model, placement, target, outlook, moves), placement, moves));
  }
  for (Placement::Layer& layer : placement.layers) {
    const auto hint = hints.find(layer.name);
    if (layer.unit != kCpu || hint == hints.end()) continue;
    layer.hints = hint->second.rules;
    layer.hintIsApproximate = hint->second.approximate;
  }
  hideFusedActivations(placement);
  return placement;
}

}  // namespace ceras::fit
