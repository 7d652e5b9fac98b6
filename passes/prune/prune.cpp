// Prunes in three steps:
//
//   1. Channels that meet in a sum or a product, or pass a depthwise layer, are tied together.
//   2. A tie costs the error that its readers are left with once their other inputs stand in for
//   it,
//      times how much an error there hurts the outputs. The cheapest for what they save go.
//   3. Each layer in turn is refitted to what it gave before.
#include "prune/prune.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "learn/refit.hpp"
#include "ops/bind.hpp"
#include "ops/infer.hpp"
#include "passes.hpp"
#include "prune/chooser.hpp"
#include "support/text.hpp"

namespace ceras::passes {
namespace {

using analysis::ChannelTies;

constexpr const char* kPrune = "prune";

int64_t multipleFor(const target::Target* target) {
  constexpr int64_t kLargest = 1024;
  int64_t multiple = 1;
  for (const target::Unit& unit :
       target ? std::span(target->units) : std::span<const target::Unit>()) {
    for (const char* key : {"in_channels", "out_channels"})
      multiple =
          std::min(std::lcm(multiple, std::min(unit.limit(key).multipleOf, kLargest)), kLargest);
  }
  return multiple;
}

class Pruner {
 public:
  Pruner(Rewriter& rewriter, const Learning& learning, const PruneOptions& options)
      : rewriter_(rewriter),
        model_(rewriter.model()),
        options_(options),
        calibration_(*learning.calibration, model_.graph, learning.workers),
        ties_(model_),
        multiple_(multipleFor(options.target)) {}

  learn::Pruning run() {
    result_.share = options_.share;
    const std::map<std::string, double> prices = pricesOf();
    pruning::Ledger ledger(
        model_.graph, ties_,
        [&](const GraphNode& layer) {
          return prices.contains(layer.name()) ? prices.at(layer.name()) : 0;
        },
        multiple_);
    result_.after = result_.before;
    std::map<const Node*, analysis::Filters> filters;
    if (options_.share < 1) filters = choose(ledger);
    describeLayers(ledger.gone());
    if (!filters.empty()) apply(ledger.gone(), filters);
    return std::move(result_);
  }

 private:
  /// Its sizes are those of the calibration data where the model leaves them open.
  std::map<std::string, double> macsIn(const Model& model) const {
    const Graph fixed = withBatchOfOne(model.graph);
    const auto isStatic = [](const Value* x) { return x->type().isStatic(); };
    const Model sized = std::ranges::all_of(fixed.inputs(), isStatic)
                            ? model.withGraph(fixed.clone())
                            : withInputsLike(model.clone(), calibration_[0]);
    std::map<std::string, double> macs;
    for (const GraphNode& layer : sized.graph.nodes())
      macs[layer.name()] = macsOf(layer).value_or(0);
    return macs;
  }

  /// By the names of the layers. It also notes what the whole model costs.
  std::map<std::string, double> pricesOf() {
    const auto placement =
        options_.place ? std::optional(options_.place(copyForPlacing())) : std::nullopt;
    result_.isOfTime = placement && placement->totalMs && placement->complete;
    std::map<std::string, double> prices = macsIn(model_);
    result_.before = result_.isOfTime ? *placement->totalMs : totalOf(prices);
    if (!result_.isOfTime) return prices;
    const std::map<std::string, double> macs = std::exchange(prices, {});
    for (const schedule::Placement::Layer& layer : placement->layers) {
      // What a rule has made of several layers is charged to the one with most MACs.
      std::string source = layer.name;
      double most = -1;
      for (const std::string& origin : layer.origins) {
        if (macs.contains(origin) && macs.at(origin) > most)
          std::tie(source, most) = std::pair(origin, macs.at(origin));
      }
      prices[source] += layer.ms;
    }
    return prices;
  }

  static double totalOf(const std::map<std::string, double>& prices) {
    return std::accumulate(prices.begin(), prices.end(), 0.0,
                           [](double sum, const auto& entry) { return sum + entry.second; });
  }

  /// The origins of its layers will be names in the model as it is now.
  Model copyForPlacing() const {
    Model copy = model_.clone();
    for (GraphNode& layer : copy.graph.nodes()) layer.origins.clear();
    return copy;
  }

  /// Throws Error unless it has a share of the cost. Two analyses of one graph number ties alike.
  double costWithout(const std::vector<bool>& gone) const {
    Model copy = copyForPlacing();
    analysis::removeChannels(copy, ChannelTies(copy), gone, {}, nullptr, kPrune);
    return result_.isOfTime ? options_.place(std::move(copy)).totalMs.value()
                            : totalOf(macsIn(copy));
  }

  /// The ledger only estimates the time, so the schedule has the last word.
  std::map<const Node*, analysis::Filters> choose(pruning::Ledger& ledger) {
    if (ledger.families().empty() || result_.before == 0) failAtLimit();
    pruning::Chooser chooser(model_, ties_, ledger, multiple_, calibration_);
    const double goal = options_.share * result_.before;
    const double scale = ledger.total() / result_.before;
    constexpr double kCaution = 0.8;
    constexpr double kLeastStep = 1e-3;
    const bool isExact = !result_.isOfTime && multiple_ == 1;
    for (bool goesOn = true; result_.after > goal * (1 + 1e-12);) {
      if (!goesOn) failAtLimit();
      const double excess = result_.after - goal;
      goesOn =
          chooser.cutTo(ledger.total() - scale * (isExact ? excess * (1 - 1e-9)
                                                          : std::max(kCaution * excess,
                                                                     kLeastStep * result_.before)));
      calibration_.workers().progress("counting what is left");
      result_.after = costWithout(ledger.gone());
    }
    return chooser.filters();
  }

  [[noreturn]] void failAtLimit() const {
    const auto kept = std::ranges::find_if(
        ties_.layers, [&](const Node* layer) { return !reasonFor(*layer).empty(); });
    const std::string cause =
        ties_.layers.empty() ? "; the model has no Conv or Dense layer with float weights"
        : kept == ties_.layers.end()
            ? ""
            : fmt::format("; those of '{}' stay, since {}", (*kept)->name(), reasonFor(**kept));
    fail("no more channels can go once {:.3g} of the {} is left{}",
         result_.before > 0 ? result_.after / result_.before : 1,
         result_.isOfTime ? "estimated time" : "MACs", cause);
  }

  std::string reasonFor(const Node& layer) const {
    for (const int64_t tie : ties_.of(layer.output())->ties) {
      if (!ties_.reasons[tie].empty()) return ties_.reasons[tie];
    }
    return {};
  }

  void describeLayers(const std::vector<bool>& gone) {
    for (const GraphNode* layer : ties_.layers) {
      const Ints& own = ties_.of(layer->output())->ties;
      result_.layers.push_back({layer->name(), layerType(*layer), std::ssize(own),
                                std::ranges::count_if(own, [&](int64_t tie) { return !gone[tie]; }),
                                reasonFor(*layer)});
    }
  }

  void apply(const std::vector<bool>& gone,
             const std::map<const Node*, analysis::Filters>& filters) {
    rewriter_.edit({Effect::Approximation, kPrune}, [&](Model& model) {
      Lineage& lineage = *rewriter_.lineage();
      analysis::removeChannels(model, ties_, gone, filters, &lineage, kPrune);
      lineage.settle();
      learn::refitLayers(model, lineage.reference(), calibration_, kPrune, learn::Aim::Sums);
      removeDeadCode(model);
      makeNamesUnique(model.graph);
    });
    recordOf(rewriter_.log.records, kPrune).rewrites += std::ranges::count_if(
        result_.layers,
        [](const learn::Pruning::Layer& layer) { return layer.after < layer.before; });
  }

  Rewriter& rewriter_;
  const Model& model_;
  const PruneOptions& options_;
  learn::Calibration calibration_;
  ChannelTies ties_;
  int64_t multiple_;
  learn::Pruning result_;
};

}  // namespace

learn::Pruning prune(Rewriter& rewriter, const Learning& learning, const PruneOptions& options) {
  recordOf(rewriter.log.records, kPrune);
  // Layers are known by their names from here on.
  rewriter.edit({Effect::Nothing}, [](Model& model) {
    model.graph.compact();
    makeNamesUnique(model.graph);
  });
  return Pruner(rewriter, learning, options).run();
}

}  // namespace ceras::passes
