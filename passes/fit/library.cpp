#include "fit/library.hpp"

#include <algorithm>

#include "support/files.hpp"
#include "support/text.hpp"

namespace ceras::fit {
namespace {

struct Coded {
  const char* name;
  const char* doc;
  /// Null for padding.
  std::vector<RuleCode> (*make)(const Unit&, const Outlook&);
  /// What it takes a unit's limits to be, if there is no target.
  std::vector<std::pair<std::string, Limit>> limits;
};

const std::vector<Coded>& codedRules() {
  const Limit one{.allowed = {{1}}};
  const Limit small{.allowed = {{1}, {3}}};
  static const std::vector<Coded> table{
      {kPadChannels,
       "Channels up to the unit's multiple, carried from layer to layer",
       nullptr,
       {{"in_channels", {.multipleOf = 8}}, {"out_channels", {.multipleOf = 8}}}},
      {"grouped-as-dense",
       "A depthwise or grouped Conv as a plain one",
       groupedAsDense,
       {{"group", one}}},
      {"grouped-as-blocks",
       "A wide depthwise or grouped Conv as several plain ones side by side",
       groupedAsBlocks,
       {{"group", one}}},
      {"kernel-by-stacking",
       "Any kernel as one of the unit's, on shifted copies of the input",
       kernelByStacking,
       {{"kernel", small}, {"dilation", one}}},
      {"kernel-as-sum",
       "Any kernel as a sum of Conv layers with one of the unit's",
       kernelAsSum,
       {{"kernel", small}, {"dilation", one}}},
      {"stride-by-phases",
       "A strided Conv as one of stride 1 on the input's phases",
       strideByPhases,
       {{"stride", one}}},
      {"stride-by-subsampling",
       "A strided Conv as one of stride 1, and a Slice",
       strideBySubsampling,
       {{"stride", one}}},
      {"split-channels",
       "A Conv with too many channels as several",
       splitChannels,
       {{"in_channels", {.max = 256}}, {"out_channels", {.max = 256}}}}};
  return table;
}

std::vector<Move> movesOf(const Coded& coded, const Target& target, const Outlook& outlook) {
  std::vector<Move> moves;
  for (const Unit& unit : target.units) {
    const auto has = [&](const char* type) { return std::ranges::count(unit.ops, type) > 0; };
    if (!coded.make || !(has("Conv") || has("Conv2D"))) continue;
    for (RuleCode& code : coded.make(unit, outlook))
      moves.push_back({coded.name,
                       {.name = coded.name,
                        .origin = coded.name,
                        .code = std::move(code),
                        .isFromLibrary = true,
                        .family = &coded}});
  }
  return moves;
}

/// Applies it wherever a layer is on the CPU. Returns whether that changed anything.
bool applyCoded(const Coded& coded, const Target& target, Outlook outlook, Rewriter& rewriter) {
  const auto leftOver = [&] {
    std::set<std::string> names;
    for (const Placement::Layer& layer : place(rewriter.model(), target, outlook).layers) {
      if (layer.unit == kCpu && !layer.intended) names.insert(layer.name);
    }
    return names;
  };
  if (!coded.make) {
    outlook.padded = leftOver();
    return padChannels(rewriter, target, outlook) > 0;
  }
  bool changed = false;
  for (const Move& move : movesOf(coded, target, outlook)) {
    const std::set<std::string> names = leftOver();
    const auto takes = [&](const Layers& match) {
      return names.contains(match[0]->name()) || GraphNode::of(*match[0]).madeBy == move.rule.id();
    };
    changed |= !rules::applyRule(move.rule, rewriter, {takes}).sites.empty();
  }
  return changed;
}

}  // namespace

std::vector<LibraryItem> libraryItems() {
  std::vector<LibraryItem> items;
  for (const Coded& coded : codedRules()) items.push_back({coded.name, coded.doc});
  for (const rules::LibraryEntry& entry : rules::library())
    items.push_back({std::string(entry.name), Json::parse(entry.json).at("doc").text()});
  return items;
}

std::vector<Move> libraryMoves(const Model& model, const Target& target, const Outlook& outlook) {
  std::vector<Move> moves;
  for (const rules::LibraryEntry& entry : rules::library()) {
    for (rules::UserRule& rule : rules::rulesOf(entry, model).rules) {
      // A unit that does not name a fused type runs its layers as well apart.
      const auto namesIt = [&](const Unit& unit) {
        return std::ranges::count(unit.ops, rule.fusedType) > 0;
      };
      if (rule.fusedType.empty() || std::ranges::any_of(target.units, namesIt))
        moves.push_back({std::string(entry.name), std::move(rule)});
    }
  }
  for (const Coded& coded : codedRules()) {
    for (Move& move : movesOf(coded, target, outlook)) moves.push_back(std::move(move));
  }
  std::stable_partition(moves.begin(), moves.end(),
                        [](const Move& move) { return !move.rule.approximate; });
  return moves;
}

void applyRules(const std::string& pathOrName, Rewriter& rewriter, const Target* target,
                const quant::SizeModel& sizes) {
  const auto coded = std::find_if(codedRules().begin(), codedRules().end(),
                                  [&](const Coded& own) { return own.name == pathOrName; });
  if (coded == codedRules().end() || fileExists(pathOrName))
    return rules::applyFile(pathOrName, rewriter);
  const Target assumed{.units = {{.name = "unit", .ops = {"Conv"}, .limits = coded->limits}}};
  if (applyCoded(*coded, target ? *target : assumed, {sizes}, rewriter)) return;
  rewriter.warn(fmt::format("{} matches nothing; it changes only layers that {}", coded->name,
                            target ? "the target leaves on the CPU"
                                   : "docs/rules.md lists, unless --target has other limits"));
}

}  // namespace ceras::fit
