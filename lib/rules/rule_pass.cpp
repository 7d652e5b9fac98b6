#include <algorithm>
#include <utility>

#include "ir/contents.hpp"
#include "ir/dtype.hpp"
#include "ops/infer.hpp"
#include "rules/rule.hpp"
#include "support/text.hpp"

namespace ceras::rules {
namespace {

bool isIn(const Match& match, const Node* node) {
  return std::find(match.nodes.begin(), match.nodes.end(), node) != match.nodes.end();
}

/// Each matched layer once, in the graph's order.
std::vector<const GraphNode*> layersOf(const Match& match) {
  std::vector<const GraphNode*> layers;
  const std::function<void(const Node*)> visit = [&](const Node* node) {
    if (!isIn(match, node) || std::find(layers.begin(), layers.end(), node) != layers.end()) return;
    for (const Value* input : node->inputs()) visit(input ? input->producer() : nullptr);
    layers.push_back(&GraphNode::of(*node));
  };
  visit(match.nodes[0]);
  return layers;
}

/// The matched layers as a graph. `operands` gets the values that they read from outside.
std::unique_ptr<Graph> outline(const Match& match, Values& operands) {
  auto body = std::make_unique<Graph>();
  std::map<const Value*, const Value*> inner{{nullptr, nullptr}};
  const auto nameOf = [&](const Value* value, const std::string& fallback) {
    for (const auto& [name, datum] : match.scope) {
      if (datum.value == value) return name;
    }
    return fallback;
  };
  for (const GraphNode* layer : layersOf(match)) {
    Values inputs;
    for (const Value* input : layer->inputs()) {
      if (!inner.contains(input)) {
        // Bounds and axes that the pattern does not name are attributes to its author.
        const bool isAttribute = input->constant() && nameOf(input, {}).empty();
        inner[input] = isAttribute ? body->addWeight("constant", input->constant())
                                   : body->addInput(nameOf(input, "input"));
        if (!isAttribute) operands.push_back(input);
      }
      inputs.push_back(inner[input]);
    }
    GraphNode& copy = body->addCopyOf(*layer);
    copy.origins.clear();
    copy.rename(nameOf(layer->output(), lowered(layer->type())));
    Graph::connect(copy, inputs);
    for (size_t i = 0; i < layer->outputs().size(); ++i) {
      copy.result(i)->rename(copy.name());
      inner[layer->output(i)] = copy.output(i);
    }
  }
  body->setOutputs({inner[match.nodes[0]->output()]});
  makeNamesUnique(*body);
  return body;
}

/// Bounds what a rule may make of one source layer by matching its own results. Earlier rules may
/// have cut that layer into pieces, and each piece adds to the allowance.
class Offspring {
 public:
  explicit Offspring(const Graph& graph) {
    for (const GraphNode& node : graph.nodes()) pieces_.insert(&node);
  }

  void count(const GraphNode& root, const Graph& replacement) {
    constexpr size_t kMostMatches = 4096;
    constexpr size_t kMostCopies = 128;  // Of the weights of the pieces' first matches.
    constexpr size_t kSpareBytes = size_t{16} << 20U;
    const size_t bytes = storedBytes(replacement);
    const std::string& source = root.origins.empty() ? root.name() : *root.origins.begin();
    Tally& tally = tallies_[source];
    if (pieces_.erase(&root) > 0 || tally.pieces == 0) {
      ++tally.pieces;
      tally.first += bytes;
    }
    tally.bytes += bytes;
    if (++tally.matches > kMostMatches * tally.pieces ||
        tally.bytes > kMostCopies * tally.first + kSpareBytes)
      fail(
          "it matches its own result, and has not come to an end after {} at '{}'; add a condition "
          "that its result does not meet",
          counted(tally.matches, "time"), source);
  }

 private:
  struct Tally {
    size_t pieces = 0;
    size_t first = 0;
    size_t bytes = 0;
    size_t matches = 0;
  };
  std::map<std::string, Tally> tallies_;
  /// The layers that were there at the start, and have not matched yet.
  std::set<const Node*> pieces_;
};

/// One run of a rule. It hears from the driver which of its patches are committed.
class RuleRunner : PipelineObserver {
 public:
  RuleRunner(const UserRule& rule, Rewriter& rewriter, const Application& how)
      : rule_(rule), rewriter_(rewriter), vocabulary_(vocabularyOf(rewriter.model())), how_(how) {}

  RuleLog run() {
    const Pass pass{.name = "rule " + rule_.name,
                    .rules = {{.name = rule_.name,
                               .rewrite = [this](const Node& root) { return rewrite(root); },
                               .approximate = rule_.approximate}}};
    rewriter_.runRules(
        {&pass}, {rule_.isFromLibrary ? Author::RuleLibrary : Author::User, rule_.id()}, this);
    return std::move(log_);
  }

 private:
  static constexpr int kWholeMatch = 1'000'000;

  void beforeCommit(const PendingRewrite& /*rewrite*/) override {
    log_.sites.push_back(std::move(site_));
  }
  void turnedDown(const PendingRewrite& rewrite, const Refusal& refusal) override {
    noteMiss(rewrite.root, {kWholeMatch + 2, refusal.reason});
  }

  void noteMiss(const Node& root, const Miss& miss) {
    if (miss.progress <= log_.nearest.progress) return;
    log_.nearest = miss;
    log_.nearestLayer = root.name();
  }

  /// Checking each match of an endless rule would take long, so it is first run on a copy.
  void expectToEnd(const GraphNode& root, const Graph& replacement) {
    if (offspring_)
      return withContext([&] { return rule_.origin; },
                         [&] { offspring_->count(root, replacement); });
    if (root.madeBy != rule_.id() || std::exchange(ends_, true)) return;
    Model copy = rewriter_.model().clone();
    Rewriter unchecked(copy);
    RuleRunner rehearsal(rule_, unchecked, how_);
    rehearsal.offspring_.emplace(copy.graph);
    rehearsal.run();
  }

  Rewrite rewrite(const Node& root) {
    if (!rule_.pattern) {
      if (how_.takes && !how_.takes({&root})) return NoMatch();
      site_ = {root.name()};
      return rule_.code(root, how_.sketch);
    }
    Rewrite result = NoMatch();
    Miss miss;
    const auto accept = [&](const Match& match) {
      if (how_.takes && !how_.takes(match.nodes)) return false;
      auto refusal = objection(match);
      if (refusal) {
        miss = {kWholeMatch + (refusal->code == "condition" ? 0 : 1), refusal->reason};
        result = std::move(*refusal);
        return false;
      }
      result = apply(match);
      return true;
    };
    const bool matched =
        withContext([&] { return rule_.origin; },
                    [&] { return rule_.pattern->match(root, vocabulary_, accept, miss); });
    if (!matched) noteMiss(root, miss);
    if (matched && std::holds_alternative<Refusal>(result))
      noteMiss(root, {kWholeMatch + 2, std::get<Refusal>(result).reason});
    if (matched && built_) expectToEnd(GraphNode::of(root), *built_);
    built_.reset();
    return result;
  }

  std::optional<Refusal> objection(const Match& match) const {
    Interpreter interpreter(vocabulary_, match.scope);
    for (const Expr& condition : rule_.conditions) {
      std::string detail;
      try {
        const Datum verdict = interpreter.evaluate(condition);
        if (verdict.kind == Datum::Tensor || verdict.number != 0) continue;
        if (condition.kind == Expr::Infix && condition.items.size() == 2 &&
            condition.text != "and" && condition.text != "or")
          detail =
              fmt::format(": {} {} {} is false", interpreter.evaluate(condition.items[0]).str(),
                          condition.text, interpreter.evaluate(condition.items[1]).str());
      } catch (const Unsupported& unknown) {
        detail = fmt::format(": {}", unknown.what());
      } catch (const Error& error) {
        if (!rule_.isFromLibrary) throw;
        detail = fmt::format(": {}", error.what());
      }
      return Refusal{"condition", fmt::format("'{}' does not hold{}", *condition.source, detail)};
    }
    bool chosen = rule_.only.empty();
    for (const Node* node : match.nodes) {
      for (const std::string& glob : rule_.exceptions) {
        if (isLike(node->name(), glob))
          return Refusal{"excepted", fmt::format("'{}' is excepted by '{}'", node->name(), glob)};
      }
      for (const std::string& glob : rule_.only) chosen = chosen || isLike(node->name(), glob);
      if (node == match.nodes[0] || isShared(match, *node)) continue;
      if (auto leak = leakOf(match, *node)) return leak;
    }
    if (chosen) return std::nullopt;
    return Refusal{"excepted", fmt::format("'only' does not name '{}'", match.nodes[0]->name())};
  }

  bool isShared(const Match& match, const Node& node) const {
    for (const std::string& label : rule_.shared) {
      const auto named = match.scope.find(label);
      const Value* value = named == match.scope.end() ? nullptr : named->second.value;
      if (value && value->producer() == &node) return true;
    }
    return false;
  }

  static std::optional<Refusal> leakOf(const Match& match, const Node& node) {
    for (const Value* result : node.outputs()) {
      for (const Use& use : result->uses()) {
        if (isIn(match, use.node)) continue;
        return Refusal{"shared-result",
                       fmt::format("the result of '{}' is also {}", node.name(),
                                   use.node ? fmt::format("read by '{}'", use.node->name())
                                            : "a graph output")};
      }
    }
    return std::nullopt;
  }

  Rewrite apply(const Match& match) {
    const Node& root = *match.nodes[0];
    auto graph = std::make_shared<Graph>();
    Values arguments;
    try {
      arguments =
          rule_.fusedType.empty() ? buildReplacement(match, *graph) : buildFused(match, *graph);
      if (rule_.isFromLibrary && contradicts(graph->outputs()[0]->type(), root.output()->type()))
        fail("its result would be {}", graph->outputs()[0]->type().str());
    } catch (const Unsupported& unknown) {
      return Refusal{"cannot-build", unknown.what()};
    } catch (const Error& error) {
      if (rule_.isFromLibrary) return Refusal{"cannot-build", error.what()};
      fail<CheckFailed>("{} is wrong for {}: {}", rule_.origin, GraphNode::of(root).describe(),
                        error.what());
    }
    site_.clear();
    for (const Node* node : match.nodes) site_.push_back(node->name());
    built_ = graph;
    Patch patch;
    patch.replace(root.output(),
                  patch.addGraph(std::move(graph), {arguments.begin(), arguments.end()}, {})[0]);
    return patch;
  }

  /// A new layer takes the name of a matched one of its type, or else one derived from the root's.
  Values buildReplacement(const Match& match, Graph& graph) const {
    Interpreter interpreter(vocabulary_, match.scope, &graph);
    interpreter.sketches = how_.sketch;
    interpreter.build(rule_.replacement);
    const Values& read = interpreter.captured();
    if (std::find(read.begin(), read.end(), match.nodes[0]->output()) != read.end())
      rule_.replacement.back().failHere(
          "the replacement reads the result that it replaces; build that layer anew");
    std::vector<const GraphNode*> unclaimed = layersOf(match);
    std::erase_if(unclaimed, [&](const Node* old) {
      return old != match.nodes[0] && leakOf(match, *old);  // It stays, and keeps its name.
    });
    const std::string& root = match.nodes[0]->name();
    for (GraphNode& node : graph.nodes()) {
      auto twin = std::find_if(unclaimed.begin(), unclaimed.end(),
                               [&](const Node* old) { return old->type() == node.type(); });
      if (twin == unclaimed.end() && &node == &graph.nodes().back())
        twin = std::find(unclaimed.begin(), unclaimed.end(), match.nodes[0]);
      node.rename(twin == unclaimed.end() ? root + "/" + node.type() : (*twin)->name());
      node.result()->rename(node.name() + "_output");
      if (twin != unclaimed.end()) unclaimed.erase(twin);
    }
    return interpreter.captured();
  }

  /// The layer is named after the first one that it holds.
  Values buildFused(const Match& match, Graph& graph) const {
    Values operands;
    GraphNode& call =
        graph.addNode(layersOf(match)[0]->name(), rule_.fusedType, std::string(kCustomDomain), 1);
    call.body = outline(match, operands);
    Values inputs;
    for (const Value* operand : operands) inputs.push_back(graph.addInput(operand->name()));
    Graph::connect(call, inputs);
    graph.setOutputs({call.output()});
    return operands;
  }

  const UserRule& rule_;
  Rewriter& rewriter_;
  Vocabulary vocabulary_;
  const Application& how_;
  RuleLog log_;
  /// The layers of the last match, and what replaces them.
  std::vector<std::string> site_;
  std::shared_ptr<const Graph> built_;
  /// Set in a rehearsal.
  std::optional<Offspring> offspring_;
  bool ends_ = false;
};

}  // namespace

RuleLog applyRule(const UserRule& rule, Rewriter& rewriter, const Application& how) {
  return RuleRunner(rule, rewriter, how).run();
}

RuleLog applyRule(const UserRule& rule, Model& model, const Application& how) {
  Rewriter unchecked(model);
  return applyRule(rule, unchecked, how);
}

}  // namespace ceras::rules
