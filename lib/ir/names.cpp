#include <memory_resource>
#include <unordered_map>
#include <unordered_set>

#include "ir/graph.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

/// Hands out names. The first to ask for a name gets it, so ask in order of precedence.
class NameScope {
 public:
  NameScope(const NameScope* outer, size_t expected) : outer_(outer) { taken_.reserve(expected); }

  /// `name` must stay where it is for as long as the scope lives.
  bool claim(const std::string& name) {
    return !name.empty() && !(outer_ && outer_->holds(name)) && taken_.insert(name).second;
  }

  std::string freeNameLike(const std::string& wish) {
    size_t& suffix = suffixes_[wish];
    std::string name = wish;
    while (holds(name)) name = fmt::format("{}_{}", wish, ++suffix);
    return name;
  }

 private:
  bool holds(const std::string& name) const {
    return taken_.contains(name) || (outer_ && outer_->holds(name));
  }

  const NameScope* outer_;
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_set<std::string_view> taken_{&arena_};
  std::unordered_map<std::string, size_t> suffixes_;
};

/// Renames only after every name that can stay has been claimed.
template <class T>
void nameAll(const std::vector<T*>& items, NameScope& scope) {
  std::vector<T*> losers;
  for (T* item : items) {
    if (!scope.claim(item->name())) losers.push_back(item);
  }
  for (T* item : losers) {
    item->rename(scope.freeNameLike(item->name().empty() ? "t" : item->name()));
    scope.claim(item->name());
  }
}

void nameGraph(Graph& graph, const NameScope* outer) {
  std::vector<GraphValue*> values = graph.inputs();
  std::unordered_set<const Value*> outputs;
  for (const Value* output : graph.outputs()) {
    GraphValue* value = &graph.edit(*output);
    const bool own = value->producer() || value->kind == GraphValue::Kind::Weight;
    if (own && outputs.insert(value).second) values.push_back(value);
  }
  std::vector<GraphNode*> nodes;
  for (GraphNode& node : graph.nodes()) {
    nodes.push_back(&node);
    for (const Value* result : node.outputs()) {
      const bool omitted = result->name().empty() && result->uses().empty();
      if (!omitted && !result->isGraphOutput()) values.push_back(&graph.edit(*result));
    }
  }
  for (GraphValue& weight : graph.weights()) {
    if (!weight.isGraphOutput()) values.push_back(&weight);
  }
  NameScope valueNames(outer, values.size());
  NameScope nodeNames(nullptr, nodes.size());
  nameAll(values, valueNames);
  nameAll(nodes, nodeNames);

  for (const GraphNode& node : graph.nodes()) {
    for (const Subgraph& subgraph : node.subgraphs) {
      const auto captured = node.captured(subgraph);
      for (size_t i = 0; i < captured.size(); ++i)
        subgraph.graph->captures()[i]->rename(captured[i]->name());
      nameGraph(*subgraph.graph, &valueNames);
    }
  }
}

}  // namespace

void makeNamesUnique(Graph& graph) { nameGraph(graph, nullptr); }

}  // namespace ceras
