// The mutable IR. Every Value is a GraphValue and every Node a GraphNode; the installed headers
// show only what a rule may read, so the rest can change without breaking users.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <set>

#include "ceras/graph.hpp"

namespace ceras {

class Graph;

/// The domain of layers that operator files and `fuse` rules define. They may share a name with a
/// standard operator, and are never taken for it.
inline constexpr std::string_view kCustomDomain = "ceras";
/// The domain of the integer layers; see ops/integer.hpp.
inline constexpr std::string_view kIntegerDomain = "ceras.int";

/// What a file says about an object besides its meaning. Kept so that nothing is lost.
struct Notes {
  std::string doc;
  std::vector<std::pair<std::string, std::string>> metadata;
  /// Encoded ONNX fields that have no meaning here.
  std::string extra;

  bool empty() const { return doc.empty() && metadata.empty() && extra.empty(); }
};

/// A type as a file states it.
struct Declaration {
  TensorType type;
  /// The encoded ONNX type, where `type` cannot say it all: sequences, maps, denotations.
  std::string encodedType;
  Notes notes;
};

/// What a value would be without approximations: values of a Lineage's reference model.
struct Counterpart {
  const Value* value = nullptr;
  /// For the result of a layer that holds an activation.
  const Value* beforeActivation = nullptr;
};

class GraphValue : public Value {
 public:
  enum class Kind { Result, Input, Weight, Capture };

  explicit GraphValue(Kind initial) : kind(initial) {}
  static const GraphValue* of(const Value* value) { return static_cast<const GraphValue*>(value); }

  void rename(std::string name) { name_ = std::move(name); }
  /// Takes everything but the kind, the producer and the readers.
  void copyFacts(const GraphValue& from);
  /// Marks the readers stale.
  void setType(TensorType type, Tensor constant = {});

  Kind kind;
  /// For a result that is not constant(): how many foldable nodes compute it from constants, if
  /// they are few. Otherwise 0.
  int foldSteps = 0;
  std::shared_ptr<const Declaration> declared;
  /// For an input: the value it has unless the caller overrides it.
  Tensor fallback;
  /// Those of the stored tensor.
  std::shared_ptr<const Notes> notes;
  /// A quantization annotation names it, so it keeps its name and its numbers, read or not.
  bool annotated = false;
  /// The result of an activation that is written, and run, as a part of the layer before it.
  bool fused = false;
  Counterpart counterpart;

 private:
  friend class Graph;
  friend class GraphNode;
  std::list<GraphValue>::iterator position_;
};

/// A graph that a node owns. It sees outer values only through its captures.
struct Subgraph {
  std::string attribute;
  /// Whether the attribute is a list of graphs.
  bool listed = false;
  std::unique_ptr<Graph> graph;
};

/// Tells one rule from every other. It is only ever compared.
using RuleId = const void*;

class GraphNode : public Node {
 public:
  GraphNode();
  ~GraphNode();
  GraphNode(const GraphNode&) = delete;
  GraphNode& operator=(const GraphNode&) = delete;
  static const GraphNode& of(const Node& node) { return static_cast<const GraphNode&>(node); }

  void rename(std::string name) { name_ = std::move(name); }
  void retype(std::string type) { type_ = std::move(type); }
  void bind(const OpDef& op);
  Attrs& mutableAttrs() { return attrs_; }
  const GraphValue* result(size_t index = 0) const { return GraphValue::of(output(index)); }
  GraphValue* result(size_t index = 0) { return &*GraphValue::of(output(index))->position_; }
  /// The operands, then the outer value behind each capture of each subgraph.
  std::span<const Value* const> reads() const { return reads_; }
  /// The outer values behind the captures of one of this node's subgraphs.
  std::span<const Value* const> captured(const Subgraph& subgraph) const;
  const Subgraph* subgraph(std::string_view attribute) const;
  /// Whether this is the standard operator `type`, even if it is passed through.
  bool isStandard(std::string_view type) const { return domain().empty() && this->type() == type; }
  bool erased() const { return erased_; }
  bool isRewritten() const { return !rewrittenBy.empty(); }
  void markRewrittenBy(const std::string& pass, RuleId rule = nullptr) {
    if (origins.empty()) origins.insert(name());
    rewrittenBy = pass;
    madeBy = rule;
  }
  /// Such as "layer 'stem' (Conv)".
  std::string describe() const;

  std::vector<Subgraph> subgraphs;
  /// For a fused layer or a call of a function: its body, with this call's attributes filled in.
  std::unique_ptr<Graph> body;
  std::string overload;
  std::shared_ptr<const Notes> notes;
  /// The source layers that this one stands for; empty while it is one itself.
  std::set<std::string> origins;
  /// The last pass that rewrote it, for people; and the rule, if that is one that asks.
  std::string rewrittenBy;
  RuleId madeBy = nullptr;
  /// Its results have to be inferred again.
  mutable bool stale = true;
  /// Never smaller than that of a node before it.
  size_t order = 0;

 private:
  friend class Graph;
  std::list<GraphValue> results_;
  std::vector<size_t> useSlots_;  // Where each read sits in its value's use list.
  std::list<GraphNode>::iterator position_;
  bool erased_ = false;
};

using Values = std::vector<const Value*>;

/// Nodes in topological order. All edits go through here, which keeps the use lists right.
class Graph {
 public:
  Graph();
  Graph(Graph&&) noexcept;
  Graph& operator=(Graph&&) noexcept;
  ~Graph();

  /// Shares the tensors.
  Graph clone() const;
  /// A graph of just `nodes`, which compute `outputs` from `inputs` and constants.
  static Graph of(std::span<const GraphNode* const> nodes, const Values& inputs,
                  const Values& outputs);

  std::list<GraphNode>& nodes() { return nodes_; }
  const std::list<GraphNode>& nodes() const { return nodes_; }
  const std::vector<GraphValue*>& inputs() const { return inputs_; }
  const std::vector<GraphValue*>& captures() const { return captures_; }
  std::list<GraphValue>& weights() { return weights_; }
  const std::list<GraphValue>& weights() const { return weights_; }
  std::span<const Value* const> outputs() const { return exit_->reads(); }

  /// Use lists and operands are read-only. Whoever may change the graph gets at them here.
  GraphNode& edit(const Node& node) { return *GraphNode::of(node).position_; }
  GraphValue& edit(const Value& value) { return *GraphValue::of(&value)->position_; }

  GraphValue* addInput(std::string valueName);
  GraphValue* addCapture(std::string valueName);
  GraphValue* addWeight(std::string valueName, Tensor tensor);
  void setOutputs(const Values& values);
  /// Keeps these inputs, in this order. Nothing may read the others.
  void keepInputs(const Values& kept);
  /// Makes a weight of each input that has a fallback. The readers' types are then stale.
  void freezeFallbacks();

  /// Adds a node before `before`, or at the end. Its results have no names yet.
  GraphNode& addNode(std::string nodeName, std::string type, std::string domain, size_t results,
                     GraphNode* before = nullptr);
  /// Adds a copy of a node, with no operands yet.
  GraphNode& addCopyOf(const GraphNode& node, GraphNode* before = nullptr);
  /// The same with operands, and with all that is known of its results.
  GraphNode& addCopyOf(const GraphNode& node,
                       const std::function<const Value*(const Value*)>& operandFor,
                       GraphNode* before = nullptr);
  /// Copies the nodes and weights of `source`, whose inputs and then captures become `arguments`.
  /// Returns the copies of its outputs.
  Values splice(const Graph& source, const Values& arguments, GraphNode* before = nullptr);
  /// `captured` holds the outer value behind each capture of each subgraph.
  static void connect(GraphNode& node, Values operands, const Values& captured = {});
  static void setOperand(GraphNode& node, size_t index, const Value* value);
  void replaceUses(const Value* old, const Value* replacement);
  /// Keeps the first `count` results. Nothing may read the others.
  static void keepResults(GraphNode& node, size_t count);
  /// Forgets the captures that the subgraphs of `node` do not read.
  static void dropUnusedCaptures(GraphNode& node);

  /// Disconnects a node that nothing reads. It stays in nodes(), marked, until compact().
  void erase(GraphNode& node);
  /// Removes `value` if it is a weight that nothing reads.
  void releaseIfUnused(const Value* value);
  /// Removes all such weights, and returns their number.
  size_t releaseUnusedWeights();
  void compact();
  static std::list<GraphNode>::iterator positionOf(const GraphNode& node) { return node.position_; }

  std::string name;
  Notes notes;
  /// Whether this is the graph of a model, not one inside it.
  bool isRoot = false;
  /// A nested graph with a node that cannot run on its operands' types. It is left as it is.
  bool impossible = false;
  /// The body of a call whose layers would not mean the same in the model's opsets.
  bool foreign = false;
  /// One for each output; null where the file gives only the name.
  std::vector<std::shared_ptr<const Declaration>> outputDeclarations;

 private:
  static GraphValue& append(std::list<GraphValue>& list, GraphValue::Kind kind);
  static void link(GraphNode& reader, size_t index, const Value* value, bool isExit);
  static void unlink(GraphNode& reader, size_t index, GraphNode* exit);

  std::list<GraphNode> nodes_;
  std::list<GraphValue> parameters_;
  std::list<GraphValue> weights_;
  std::vector<GraphValue*> inputs_;
  std::vector<GraphValue*> captures_;
  std::unique_ptr<GraphNode> exit_;  // Reads the outputs.
};

/// Calls `visit` on `graph` and on the subgraphs below it, but not on the bodies of calls.
template <class G, class Visitor>
void forEachGraph(G& graph, const Visitor& visit) {
  visit(graph);
  for (const GraphNode& node : graph.nodes()) {
    for (const Subgraph& subgraph : node.subgraphs) forEachGraph<G>(*subgraph.graph, visit);
  }
}

/// Makes the names of nodes and values unique. Inputs and outputs keep theirs, captures take
/// those of the outer values, and nothing shadows a name of an enclosing graph.
void makeNamesUnique(Graph& graph);

/// Throws std::logic_error if the use lists, the order or the captures are inconsistent.
void checkInvariants(const Graph& graph);

}  // namespace ceras
