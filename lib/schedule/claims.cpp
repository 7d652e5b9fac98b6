#include "schedule/claims.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "ops/bind.hpp"
#include "ops/common.hpp"
#include "ops/quantized.hpp"
#include "ops/vision.hpp"
#include "rewrite/activations.hpp"

namespace ceras::schedule {
namespace {

constexpr const char* kFloatsNote = "; that is in floats, and with --quantize it fits";

/// Compared from the first entry on. All are whole numbers, so that sums are exact.
using Worth = std::array<double, 4>;

Worth worthOf(const Claim& claim) {
  const double macs = claim.chain.macsOf(claim.chain.whole());
  const double rate = claim.unit->macsPerCycle;
  return {std::round(macs / claim.growth.macs), static_cast<double>(claim.layers.size()),
          rate > 0 ? -std::round(macs / rate) : 0, -1};
}

/// A chain follows results that have one reader, so chains are paths in trees. The best choice for
/// a layer and all that leads to it then follows from those for the layers before.
std::vector<Claim> bestOf(std::vector<Claim> claims, const Layers& layers) {
  std::unordered_map<const Node*, std::vector<Claim*>> endingAt;
  for (Claim& claim : claims) endingAt[claim.layers.back()].push_back(&claim);
  // What it adds to end a chain at a layer, over leaving that layer out.
  std::unordered_map<const Node*, std::pair<Worth, Claim*>> gains;
  for (const Node* layer : layers) {
    std::pair<Worth, Claim*> best{};
    for (Claim* claim : endingAt[layer]) {
      Worth gain = worthOf(*claim);
      for (const Node* member : std::span(claim->layers).first(claim->layers.size() - 1)) {
        const Worth& lost = gains[member].first;
        std::transform(gain.begin(), gain.end(), lost.begin(), gain.begin(), std::minus());
      }
      if (gain > best.first) best = {gain, claim};
    }
    gains[layer] = best;
  }
  std::vector<Claim> chosen;
  std::unordered_set<const Node*> taken;
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) {
    Claim* claim = gains[*layer].second;
    if (!claim || taken.contains(*layer)) continue;
    taken.insert(claim->layers.begin(), claim->layers.end());
    chosen.push_back(std::move(*claim));
  }
  std::reverse(chosen.begin(), chosen.end());
  return chosen;
}

class Claimer {
 public:
  Claimer(const Layers& layers, const Target& target, const Outlook& outlook)
      : layers_(layers),
        target_(target),
        outlook_(outlook),
        integers_(std::any_of(layers.begin(), layers.end(),
                              [](const Node* layer) { return ops::isIntegerLayer(*layer); })) {}

  Claims run() {
    for (const Node* layer : layers_) {
      if (std::string reason = bar(*layer); !reason.empty()) barred_[layer] = std::move(reason);
    }
    for (const Node* layer : layers_) {
      if (isAnyOf(*layer, target_.free)) continue;
      result_.reasons[layer] = barred_.contains(layer) ? barred_[layer] : propose(*layer);
    }
    result_.chosen = bestOf(std::move(claims_), layers_);
    return std::move(result_);
  }

 private:
  /// Why no unit may have the layer, whatever its type.
  std::string bar(const Node& layer) const {
    if (isMeantForCpu(layer, target_)) return "the target's 'cpu' names it";
    if (ops::isIntegerLayer(layer))
      return target_.arithmetic.name.empty() ? "" : target_.arithmetic.objection(layer);
    const bool floats = !layer.outputs().empty() && isFloat(layer.output()->type().dtype);
    return (integers_ && floats) || outlook_.sizes.keepsInFloat(layer.name()) ? "it stays in float"
                                                                              : "";
  }

  /// Adds the chains that begin at the layer. Returns what to say if none of them is chosen.
  std::string propose(const Node& layer) {
    // A layer that a rule fused is its first layer, followed by the others.
    Layers inner;
    if (const auto& body = GraphNode::of(layer).body) {
      for (const GraphNode& part : body->nodes()) inner.push_back(&part);
    }
    if (inner.empty()) inner.push_back(&layer);
    std::vector<std::string> reasons;
    for (const Unit& unit : target_.units) {
      const bool whole = isAnyOf(layer, unit.ops);
      if (!whole && !isAnyOf(*inner[0], unit.ops)) continue;
      std::string reason;
      for (const Node* part : inner) {
        if (reason.empty() && part->type() == inner[0]->type()) reason = unit.objection(*part);
      }
      const Growth growth = reason.empty() ? Growth() : growthByPadding(unit, layer);
      if (growth.macs > 1) result_.paddable.insert(&layer);
      if (growth.macs > 1 && outlook_.padded.contains(layer.name())) reason.clear();
      if (reason.empty() && !whole && !isChain(inner))
        reason = "the layers inside it are not one chain";
      if (reason.empty())
        reason = addChains(unit, layer, whole ? Layers() : Layers(inner.begin() + 1, inner.end()),
                           growth);
      reasons.push_back(std::move(reason));
    }
    return reasons.empty() ? reasonWithoutUnit(layer) : join(reasons, ", and ");
  }

  /// None unless the unit would take the layer with more channels.
  static Growth growthByPadding(const Unit& unit, const Node& layer) {
    const auto own = paddableChannels(layer);
    const bool depthwise = own && ops::linearFormOf(layer)->groups > 1;
    const auto wide = own ? unit.padded(*own, depthwise) : std::nullopt;
    if (!own || !wide || !unit.objection(layer, wide).empty()) return {};
    const double in = static_cast<double>(wide->in) / static_cast<double>(own->in);
    const double out = static_cast<double>(wide->out) / static_cast<double>(own->out);
    return {in, out, depthwise ? out : in * out, wide};
  }

  std::string addChains(const Unit& unit, const Node& leader, const Layers& held,
                        const Growth& growth) {
    std::string reason = fmt::format("the layers after it are no chain that '{}' runs", unit.name);
    for (const std::vector<std::string>& types : unit.chains) {
      const Layers layers = follow(leader, held, types);
      if (layers.empty()) continue;
      Chain chain(layers, outlook_.sizes, growth.channels);
      Tiling tiling = outlook_.tilings->of(chain, unit, target_);
      if (tiling.tiles.empty())
        reason = tiling.objection + (fitsQuantized(layers, unit, growth) ? kFloatsNote : "");
      if (!tiling.tiles.empty())
        claims_.push_back({&unit, layers, std::move(chain), std::move(tiling.tiles), growth});
    }
    return reason;
  }

  bool fitsQuantized(const Layers& layers, const Unit& unit, const Growth& growth) const {
    if (integers_ || outlook_.sizes.isOfIntegers() || target_.arithmetic.name.empty()) return false;
    return canFit(Chain(layers, quant::SizeModel(target_.arithmetic), growth.channels), unit) &&
           !canFit(Chain(layers, {}, growth.channels), unit);
  }

  /// An activation that is counted in integers is also the table that it will be.
  bool isOfType(const Node& layer, const std::string& type) const {
    return hasType(layer, type) || (type == "Table" && outlook_.sizes.tableBytesOf(layer) > 0 &&
                                    !outlook_.sizes.staysFloat(layer.name()));
  }

  /// `leader` and its followers of these types, the first of which it may hold; or nothing.
  Layers follow(const Node& leader, const Layers& held,
                const std::vector<std::string>& types) const {
    Layers layers{&leader};
    const Node* clamped = nullptr;
    if (held.size() > types.size()) return {};
    for (size_t i = 0; i < types.size(); ++i) {
      const Node* last = layers.back();
      if (i < held.size()) {
        if (!hasType(*held[i], types[i])) return {};
      } else if (last != clamped && !hasType(*last, types[i]) && hasFunction(*last, types[i])) {
        clamped = last;  // An integer layer has its Relu or Clip inside.
      } else {
        do {
          last = layers.emplace_back(soleReader(*last));
          if (!last || barred_.contains(last)) return {};
        } while (!isOfType(*last, types[i]) &&
                 (ops::marksRounding(last) || ops::has(last, OpDef::Alias)));
        if (!isOfType(*last, types[i])) return {};
      }
    }
    return layers;
  }

  static bool isChain(const Layers& layers) {
    const auto breaks = [](const Node* layer, const Node* next) {
      return soleReader(*layer) != next;
    };
    return std::adjacent_find(layers.begin(), layers.end(), breaks) == layers.end();
  }

  std::string reasonWithoutUnit(const Node& node) const {
    for (const Unit& unit : target_.units) {
      for (const std::vector<std::string>& types : unit.chains) {
        if (isAnyOf(node, types))
          return fmt::format(
              "'{}' runs {} only in a chain after its {}, with no other reader between", unit.name,
              layerType(node), join(unit.ops, " or "));
      }
    }
    if (node.is("IntTable") && node.attrs().has("function"))
      return fmt::format("no unit runs a table of {}; 'Table' in a unit's 'then' allows any",
                         node.attrs().text("function"));
    return fmt::format("no unit runs {}", layerType(node));
  }

  const Layers& layers_;
  const Target& target_;
  const Outlook& outlook_;
  bool integers_;
  std::unordered_map<const Node*, std::string> barred_;
  std::vector<Claim> claims_;
  Claims result_;
};

}  // namespace

bool isMeantForCpu(const Node& layer, const Target& target) {
  return ops::isVisionLayer(layer) ||
         std::any_of(target.cpu.begin(), target.cpu.end(), [&](const std::string& pattern) {
           return isLike(layer.name(), pattern) || isLike(shownName(layer), pattern);
         });
}

Claims claimLayers(const Layers& layers, const Target& target, const Outlook& outlook) {
  return Claimer(layers, target, outlook).run();
}

}  // namespace ceras::schedule
