#include "quant/survey.hpp"

#include <algorithm>
#include <unordered_set>

#include "analysis/filters.hpp"
#include "analysis/scales.hpp"
#include "eval/evaluator.hpp"
#include "ops/bind.hpp"
#include "ops/common.hpp"
#include "ops/window.hpp"
#include "rewrite/activations.hpp"

namespace ceras::quant {
namespace {

using ops::Activation;

bool isAlias(const Node* node) { return ops::has(node, OpDef::Alias) || node->is("Dropout"); }

bool multipliesMatrices(const Node& node) {
  return analysis::LinearLayer::ofFloats(&node).has_value();
}

LayerGroup groupOf(const Curve& curve) {
  LayerGroup group{LayerGroup::Table, curve.layers, {curve.input}, {curve.output}};
  std::vector<const GraphNode*> working = curve.layers;
  std::erase_if(working, isAlias);
  if (working.empty()) group.kind = LayerGroup::Alias;
  const bool hasFactor = working.size() == 2 && analysis::Scaler::of(*working[1]);
  if (working.size() == 1 || hasFactor) group.function = ops::activationOf(*working[0]);
  if (!group.function || !onlyClamps(*group.function)) return group;
  if (hasFactor) {
    group.function.reset();
  } else {
    group.kind = LayerGroup::Clamp;
  }
  return group;
}

/// Such a layer is the mean of a distribution, as in the boxes of YOLOv8.
bool readsProbabilities(const Node& layer) {
  const Node* before = layer.input(0)->producer();
  while (before && ops::movedOperands(*before) == 1) before = before->input(0)->producer();
  return before && before->is("Softmax");
}

/// The Add that gives a MatMul its bias; else null.
const GraphNode* biasAfter(const Node& layer) {
  const Node* add = layer.output()->hasOneUse() ? layer.output()->uses()[0].node : nullptr;
  const auto linear = analysis::LinearLayer::ofFloats(&layer);
  if (!linear || linear->takesBias || !add || !add->is("Add")) return nullptr;
  const Value* bias = add->input(add->input(0) == layer.output() ? 1 : 0);
  const bool fits = isComputable(bias) && bias->type().rank() == 1 &&
                    bias->type().dim(0).sameAs(layer.input(1)->type().dim(1));
  return fits ? &GraphNode::of(*add) : nullptr;
}

class Surveyor {
 public:
  Surveyor(const Model& model, const SurveyOptions& options) : model_(model), options_(options) {}

  Survey run() {
    findCurves();
    if (options_.hasData) outOfReach_ = valuesOutOfReach(model_.graph);
    for (const GraphValue* input : model_.graph.inputs()) {
      if (!input->fallback) data_.insert(input);
    }
    for (const GraphNode& node : model_.graph.nodes()) {
      const auto isData = [&](const Value* value) { return data_.contains(value); };
      if (std::none_of(node.reads().begin(), node.reads().end(), isData) ||
          (node.op() && node.op()->has(OpDef::ShapeOnly)))
        continue;
      data_.insert(node.outputs().begin(), node.outputs().end());
      layers_.push_back(&node);
      propose(node);
    }
    dropWhatLeadsNowhere();
    listFloats();
    fuseClamps();
    return std::move(survey_);
  }

 private:
  bool isStated(const Value* value) const {
    return options_.stated && options_.stated->ranges.contains(value);
  }

  /// Where another layer reads a value inside a curve, the curve is cut.
  void findCurves() {
    std::unordered_set<const Value*> ends;
    const auto stops = [&](const Value* value) { return isStated(value) || ends.contains(value); };
    for (const GraphNode& node : model_.graph.nodes()) {
      if (const GraphNode* add = biasAfter(node)) ends.insert(add->output());
      // A stated range holds even if what comes before it stays in float.
      if (isAlias(&node) && isStated(node.output())) ends.insert(node.input(0));
    }
    for (const Curve& curve : analysis::curvesOf(model_, stops)) ends.insert(curve.output);
    for (Curve& curve : analysis::curvesOf(model_, stops)) {
      inCurves_.insert(curve.layers.begin(), curve.layers.end() - 1);
      survey_.curves.emplace(curve.output, std::move(curve));
    }
  }

  /// A group, or why there is none.
  std::variant<LayerGroup, std::string> classify(const GraphNode& node) const {
    if (node.outputs().empty() || !isFloat(node.output()->type().dtype))
      return "its result is not known to be floats";
    const Value* y = node.output();
    if (survey_.curves.contains(y)) return groupOf(survey_.curves.at(y));
    LayerGroup group{
        LayerGroup::Move, {&node}, {node.input(0)}, {node.outputs().begin(), node.outputs().end()}};
    if (multipliesMatrices(node)) return classifyProduct(std::move(group));
    const bool multiplies = ops::has(&node, OpDef::Multiplies);
    if (multiplies || (ops::has(&node, OpDef::Sums) && node.op()->affine)) {
      group.kind = multiplies ? LayerGroup::Mul : LayerGroup::Add;
      group.inputs.push_back(node.input(1));
    } else if (node.is("AveragePool")) {
      if (options_.multiplierBits < 8 && !dividesEvenly(node))
        return "its divisor varies, which needs 'multiplier_bits' of 8 or more";
      group.kind = LayerGroup::Average;
    } else if (node.is("GlobalAveragePool")) {
      const TensorType& x = node.input(0)->type();
      if (x.rank() < 3 || !ops::dimProduct(std::span(*x.shape).subspan(2)).known())
        return "a mean needs a fixed image size, which --input-shape gives";
      group.kind = LayerGroup::Mean;
    } else if (const size_t moved = ops::movedOperands(node); moved > 0) {
      if (const auto filler = ops::fillerIndexOf(node);
          filler && node.input(*filler) && !isComputable(node.input(*filler)))
        return "what it pads with is not constant";
      group.inputs.assign(node.inputs().begin(), node.inputs().begin() + static_cast<int>(moved));
      if (isAlias(&node)) group.kind = LayerGroup::Alias;
    } else if (node.is("Resize") || node.is("Upsample")) {
      return "only the nearest pixel can be taken in integers";
    } else {
      return fmt::format("{} has no integer form", node.type());
    }
    return group;
  }

  std::variant<LayerGroup, std::string> classifyProduct(LayerGroup group) const {
    const GraphNode& node = group.first();
    if (options_.stated && !options_.stated->integers.contains(node.name()))
      return "the model does not quantize its weights";
    if (!analysis::Filters::canDescribe(node)) {
      return isComputable(node.input(1)) ? "it is float64, or has a form with no integer kernel"
                                         : "its weights are not constants";
    }
    if (readsProbabilities(node)) return "it decodes probabilities, which need their small values";
    group.kind = LayerGroup::Product;
    if (const GraphNode* add = biasAfter(node)) {
      group.layers.push_back(add);
      group.outputs = {add->output()};
    }
    group.linear = group.outputs[0];
    return group;
  }

  /// Empty unless it has to stay in float although it could be integers.
  std::string whyKept(const LayerGroup& group) const {
    for (const GraphNode* layer :
         isStated(group.outputs[0]) ? std::vector<const GraphNode*>() : group.layers) {
      if (isNamedBy(*layer, options_.keepFloat)) return "--keep-float names it";
      if (options_.edges.contains(layer)) return options_.edges.at(layer);
    }
    return {};
  }

  std::string objection(const LayerGroup& group) const {
    if (std::string reason = whyKept(group); !reason.empty()) return reason;
    for (const GraphNode* layer : group.layers) {
      if (layer->result()->annotated) return "a quantization annotation names its result";
    }
    if (group.kind == LayerGroup::Alias && isStated(group.outputs[0])) return {};
    if (outOfReach_.contains(group.outputs[0]) && !isStated(group.outputs[0]))
      return "it follows a layer that has no kernel, so the calibration data cannot reach it";
    const auto isReady = [&](const Value* x) {
      return integers_.contains(x) || (!options_.stated && isEntry(x));
    };
    const auto hasScale = [&](const Value* x) { return isReady(x) || isComputable(x); };
    if (!options_.hasData && !std::all_of(group.inputs.begin(), group.inputs.end(), hasScale))
      return "the model gives its input no scale, and there is no --calibration";
    if (group.kind != LayerGroup::Product &&
        std::none_of(group.inputs.begin(), group.inputs.end(), isReady))
      return "it follows a layer in float";
    return {};
  }

  void propose(const GraphNode& node) {
    if (inCurves_.contains(&node) ||
        integers_.contains(node.outputs().empty() ? nullptr : node.output()))
      return;
    auto result = classify(node);
    LayerGroup* group = std::get_if<LayerGroup>(&result);
    if (!group && options_.edges.contains(&node)) {
      result = options_.edges.at(&node);
      kept_.insert(&node);
    }
    const std::string reason = group ? objection(*group) : std::get<std::string>(result);
    if (group && !whyKept(*group).empty()) kept_.insert(group->layers.begin(), group->layers.end());
    if (!reason.empty()) {
      for (const GraphNode* layer : group ? group->layers : std::vector{&node})
        reasons_[layer] = reason;
      return;
    }
    integers_.insert(group->outputs.begin(), group->outputs.end());
    survey_.groups.push_back(std::move(*group));
  }

  /// Whether a group is worth rounding although no layer with weights reads the result.
  static bool endsWell(const LayerGroup& group) {
    if (group.kind == LayerGroup::Table)
      return group.function && group.function->kind != Activation::Sigmoid;
    const bool pools = group.first().is("MaxPool") || group.first().is("GlobalMaxPool");
    return (group.kind != LayerGroup::Move || pools) &&
           std::none_of(group.inputs.begin(), group.inputs.end(), isComputable);
  }

  /// What follows the last weights mixes values of unlike ranges, such as boxes and scores.
  void dropWhatLeadsNowhere() {
    std::unordered_set<const Value*> needed;
    const auto isNeeded = [&](const LayerGroup& group) {
      return group.kind == LayerGroup::Product ||
             std::any_of(group.outputs.begin(), group.outputs.end(),
                         [&](const Value* y) { return needed.contains(y) || isStated(y); });
    };
    std::vector<const Value*> lastInputs;
    for (auto group = survey_.groups.rbegin(); group != survey_.groups.rend(); ++group) {
      if (isNeeded(*group)) needed.insert(group->inputs.begin(), group->inputs.end());
      if (group->kind == LayerGroup::Product) lastInputs.push_back(group->inputs[0]);
    }
    integers_.clear();
    std::erase_if(survey_.groups, [&](const LayerGroup& group) {
      const auto isInteger = [&](const Value* x) { return integers_.contains(x); };
      const bool stays =
          isNeeded(group) ||
          (endsWell(group) && std::all_of(group.inputs.begin(), group.inputs.end(), isInteger));
      if (stays) integers_.insert(group.outputs.begin(), group.outputs.end());
      for (const GraphNode* layer : group.layers) {
        if (!stays) reasons_[layer] = "only layers in float read it";
      }
      return !stays;
    });
    const std::vector<const GraphNode*> early = executionOrder(lastInputs, {});
    early_.insert(early.begin(), early.end());
  }

  void listFloats() {
    for (const GraphNode* node : layers_) {
      if (!reasons_.contains(node) || isAlias(node) ||
          isEntry(node->outputs().empty() ? nullptr : node->output()) ||
          (hostOf(*node) && reasons_.contains(hostOf(*node))))
        continue;
      const bool decodes =
          !early_.contains(node) && !multipliesMatrices(*node) && !kept_.contains(node);
      survey_.floats.push_back(
          {node->name(), layerType(*node),
           decodes ? "it follows the last Conv or Dense, where one scale would not suit all values"
                   : reasons_[node],
           multipliesMatrices(*node)});
    }
  }

  void fuseClamps() {
    std::vector<LayerGroup> groups;
    std::map<const Value*, size_t> open;  // The groups that can still take a clamp.
    for (LayerGroup& group : survey_.groups) {
      const auto host = group.kind == LayerGroup::Clamp ? open.find(group.inputs[0]) : open.end();
      if (host == open.end()) {
        if (group.kind < LayerGroup::Clamp && group.outputs[0]->hasOneUse())
          open[group.outputs[0]] = groups.size();
        groups.push_back(std::move(group));
        continue;
      }
      LayerGroup& whole = groups[host->second];
      whole.layers.insert(whole.layers.end(), group.layers.begin(), group.layers.end());
      whole.outputs = group.outputs;
      whole.function = group.function;
    }
    survey_.groups = std::move(groups);
  }

  const Model& model_;
  const SurveyOptions& options_;
  Survey survey_;
  std::vector<const GraphNode*> layers_;
  std::unordered_set<const Value*> data_;
  std::unordered_set<const Value*> outOfReach_;
  std::unordered_set<const Value*> integers_;
  /// All layers of curves but the last.
  std::unordered_set<const Node*> inCurves_;
  /// Those that an integer layer with weights depends on.
  std::unordered_set<const Node*> early_;
  /// Those that stay in float for whyKept().
  std::unordered_set<const Node*> kept_;
  std::unordered_map<const Node*, std::string> reasons_;
};

}  // namespace

Survey survey(const Model& model, const SurveyOptions& options) {
  return Surveyor(model, options).run();
}

bool isNamedBy(const GraphNode& layer, const std::vector<std::string>& patterns) {
  const auto matches = [&](const std::string& name) {
    return std::ranges::any_of(patterns, [&](auto& pattern) { return isLike(name, pattern); });
  };
  return matches(layer.name()) || matches(shownName(layer)) ||
         std::any_of(layer.origins.begin(), layer.origins.end(), matches);
}

bool dividesEvenly(const Node& pool) {
  const auto window = ops::Window::of(pool);
  return pool.attrs().integer("ceil_mode") == 0 &&
         (pool.attrs().integer("count_include_pad") != 0 || (window && !window->padded()));
}

bool isEntry(const Value* value) {
  if (!value) return false;
  const Node* cast = value->producer();
  return cast ? ops::has(cast, OpDef::Converts) && isInteger(cast->input(0)->type().dtype) &&
                    !isComputable(value)
              : GraphValue::of(value)->kind == GraphValue::Kind::Input;
}

}  // namespace ceras::quant
