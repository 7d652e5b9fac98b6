#include "rules/draft.hpp"

#include <algorithm>
#include <cmath>

#include "eval/evaluator.hpp"
#include "ir/dtype.hpp"
#include "rewrite/activations.hpp"
#include "rewrite/driver.hpp"
#include "rules/rule.hpp"
#include "support/json_tree.hpp"
#include "support/text.hpp"

namespace ceras::rules {
namespace {

class PatternWriter {
 public:
  explicit PatternWriter(std::set<const Node*> chosen) : chosen_(std::move(chosen)) {}

  std::vector<std::string> write(const Node& root) {
    std::string last = call(root);
    lines_.push_back(std::move(last));
    return lines_;
  }

 private:
  std::string call(const Node& node) {
    std::vector<std::string> parts;
    const std::vector<OperandSpec> specs =
        node.op() ? node.op()->operands : std::vector<OperandSpec>();
    for (size_t i = 0; i < std::max(specs.size(), node.inputs().size()); ++i) {
      const OperandSpec spec = i < specs.size() ? specs[i] : OperandSpec{"w"};
      const Value* value = node.input(i);
      if (spec.attributeBefore > 0 && (!value || isComputable(value))) break;
      if (spec.arity == OperandSpec::Optional && (!value || isComputable(value))) {
        parts.push_back(freshName(spec.name) + "?");
      } else if (value) {
        parts.push_back(operand(*value, node, spec.name));
      }
    }
    for (const char* name : {"kernel_shape", "strides", "axis", "perm", "mode"}) {
      if (node.attrs().has(name))
        parts.push_back(fmt::format("{}={}", name, attributeOf(node, name).str()));
    }
    return fmt::format("{}({})", node.type(), join(parts, ", "));
  }

  std::string operand(const Value& value, const Node& reader, const std::string& role) {
    if (const auto known = names_.find(&value); known != names_.end()) return known->second;
    if (chosen_.contains(value.producer())) {
      std::string text = call(*value.producer());
      if (value.hasOneUse()) return text;
      names_[&value] = freshName("t");
      lines_.push_back(names_[&value] + " = " + text);
      return names_[&value];
    }
    if (!isComputable(&value)) return names_[&value] = freshName("x");
    const Tensor constant = constantOf(&value);
    if (constant.size() == 1 && isNumeric(constant.dtype()) && reader.op() &&
        reader.op()->has(OpDef::Elementwise) && std::isfinite(constant.values<double>()[0]))
      return Datum::ofNumber(constant.values<double>()[0]).str();
    return freshName(role);  // Equal weights here need not be one weight elsewhere.
  }

  std::string freshName(const std::string& stem) {
    std::string name = stem;
    for (int copy = 2; !taken_.insert(name).second; ++copy) name = stem + std::to_string(copy);
    return name;
  }

  std::set<const Node*> chosen_;
  std::map<const Value*, std::string> names_;
  std::set<std::string> taken_;
  std::vector<std::string> lines_;
};

}  // namespace

Draft draftRule(const Model& model, const std::vector<std::string>& layers) {
  constexpr size_t kMostLayers = 40;
  constexpr size_t kMostInName = 4;
  if (layers.size() > kMostLayers) fail("a draft takes at most {} layers", kMostLayers);
  std::vector<const Node*> chosen;
  for (const GraphNode& node : model.graph.nodes()) {
    if (std::find(layers.begin(), layers.end(), shownName(node)) == layers.end()) continue;
    if (!node.op() && !node.body)
      fail("rules cannot match {}: its operator is unknown", node.describe());
    if (node.outputs().size() != 1)
      fail("rules cannot match {}: it has several results", node.describe());
    chosen.push_back(&node);
  }
  if (chosen.empty()) fail("select the layers that the rule is to match");
  std::set<const Node*> members(chosen.begin(), chosen.end());
  std::vector<std::string> types;
  for (const Node* node : chosen) {
    const auto& uses = node->output()->uses();
    const auto staysInside = [&](const Use& use) { return members.contains(use.node); };
    if (node != chosen.back() && std::none_of(uses.begin(), uses.end(), staysInside))
      fail("the layers must lead to one result, but '{}' and '{}' both end the selection",
           node->name(), chosen.back()->name());
    const auto outside = std::find_if_not(uses.begin(), uses.end(), staysInside);
    if (node != chosen.back() && outside != uses.end())
      fail("the result of '{}' is also {}, so a rule cannot take it away", shownName(*node),
           outside->node ? fmt::format("read by '{}'", outside->node->name())
                         : "an output of the model");
    if (types.size() < kMostInName)
      types.push_back(node->is("BatchNormalization") ? "Bn" : wordOf(node->type()));
  }
  const std::vector<std::string> lines = PatternWriter(std::move(members)).write(*chosen.back());
  const std::string name = lowered(join(types, "-"));
  const JsonTree rule{{"name", name},
                      {"match", lines.size() == 1 ? JsonTree(lines[0]) : JsonTree(lines)},
                      {"fuse", (types.size() == 1 ? "My" : "") + join(types, "")}};
  return {name, jsonFile({{"rules", JsonTree::array({rule})}}, [](auto&&...) { return true; })};
}

std::vector<Trial> tryRules(const Model& model, std::string_view text, const std::string& name) {
  Model copy = model.clone();
  std::map<std::string, std::string> hosts;
  for (const GraphNode& node : model.graph.nodes()) {
    if (hostOf(node)) hosts[node.name()] = shownName(node);
  }
  std::vector<Trial> trials;
  for (const UserRule& rule : parseRules(text, name, model).rules) {
    RuleLog log;
    try {
      log = applyRule(rule, copy);
    } catch (const CheckFailed& failure) {
      fail("{}", failure.what());
    }
    Trial& trial = trials.emplace_back(Trial{rule.name, log.sites});
    for (std::vector<std::string>& match : trial.matches) {
      for (std::string& layer : match) layer = hosts.contains(layer) ? hosts[layer] : layer;
    }
    if (rule.expected && *rule.expected != std::ssize(log.sites)) {
      trial.problem = fmt::format("It expects {}.", *rule.expected);
    } else if (log.sites.empty() && log.nearest.progress >= 0) {
      trial.problem =
          fmt::format("The nearest miss is at '{}': {}.", log.nearestLayer, log.nearest.reason);
    }
  }
  return trials;
}

}  // namespace ceras::rules
