#include "ir/unlinked.hpp"

#include <algorithm>
#include <unordered_map>

#include "support/text.hpp"

namespace ceras {
namespace {

std::shared_ptr<const Notes> shareNotes(Notes notes) {
  return notes.empty() ? nullptr : std::make_shared<const Notes>(std::move(notes));
}

class Linker {
 public:
  Linker(UnlinkedGraph& unlinked, bool nested) : unlinked_(unlinked), nested_(nested) {}

  Graph link() {
    graph_.name = std::move(unlinked_.name);
    graph_.notes = std::move(unlinked_.notes);
    addSources();
    indexNodes();
    for (size_t i = 0; i < unlinked_.nodes.size(); ++i) addWithAncestors(i);

    Values outputs;
    for (const UnlinkedValue& output : unlinked_.outputs) {
      if (output.name.empty()) fail("an output has no name");
      outputs.push_back(lookUp(output.name, nullptr));
    }
    graph_.setOutputs(outputs);
    for (size_t i = 0; i < outputs.size(); ++i)
      graph_.outputDeclarations[i] = unlinked_.outputs[i].declared;
    for (const UnlinkedValue& entry : unlinked_.declarations) {
      const auto found = values_.find(entry.name);
      if (found != values_.end() && !found->second->declared)
        found->second->declared = entry.declared;
    }
    return std::move(graph_);
  }

 private:
  enum class State { Waiting, Open, Added };

  void addSources() {
    for (const UnlinkedValue& input : unlinked_.inputs) {
      if (input.name.empty()) fail("an input has no name");
      GraphValue* value = graph_.addInput(input.name);
      value->declared = input.declared;
      if (!values_.emplace(input.name, value).second)
        fail("there are two inputs named '{}'", input.name);
    }
    for (UnlinkedTensor& tensor : unlinked_.tensors) {
      if (tensor.name.empty()) fail("a tensor has no name");
      GraphValue*& value = values_[tensor.name];
      if (!value) {
        value = graph_.addWeight(tensor.name, std::move(tensor.tensor));
      } else if (value->kind == GraphValue::Kind::Input && !value->fallback) {
        value->fallback = std::move(tensor.tensor);
      } else {
        fail("there are two tensors named '{}'", tensor.name);
      }
      value->notes = shareNotes(std::move(tensor.notes));
    }
  }

  void indexNodes() {
    states_.assign(unlinked_.nodes.size(), State::Waiting);
    for (size_t i = 0; i < unlinked_.nodes.size(); ++i) {
      UnlinkedNode& node = unlinked_.nodes[i];
      node.name = node.label();
      if (node.type.empty()) fail("layer '{}' has no type", node.name);
      for (const std::string& output : node.outputs) {
        if (!output.empty() && (values_.contains(output) || !producers_.emplace(output, i).second))
          fail("layer '{}' defines '{}', which is already defined", node.name, output);
      }
    }
  }

  static std::vector<const std::string*> namesReadBy(const UnlinkedNode& node) {
    std::vector<const std::string*> names;
    names.reserve(node.inputs.size());
    for (const std::string& input : node.inputs) names.push_back(&input);
    for (const Subgraph& subgraph : node.subgraphs) {
      for (const Value* capture : subgraph.graph->captures()) names.push_back(&capture->name());
    }
    return names;
  }

  /// A depth-first walk with its own stack. It leaves an already sorted list as it is.
  void addWithAncestors(size_t start) {
    std::vector<size_t> stack{start};
    while (!stack.empty()) {
      const size_t index = stack.back();
      if (states_[index] != State::Waiting) {
        if (states_[index] == State::Open) addNode(unlinked_.nodes[index]);
        states_[index] = State::Added;
        stack.pop_back();
        continue;
      }
      states_[index] = State::Open;
      const auto names = namesReadBy(unlinked_.nodes[index]);
      for (size_t i = names.size(); i-- > 0;) {
        const auto producer = producers_.find(*names[i]);
        if (producer == producers_.end()) continue;
        if (states_[producer->second] == State::Open) {
          fail("layer '{}' is on a cycle: its input '{}' depends on its own result",
               unlinked_.nodes[index].name, *names[i]);
        }
        if (states_[producer->second] == State::Waiting) stack.push_back(producer->second);
      }
    }
  }

  void addNode(UnlinkedNode& unlinked) {
    Values operands;
    Values captured;
    for (const std::string* name : namesReadBy(unlinked))
      (operands.size() < unlinked.inputs.size() ? operands : captured)
          .push_back(lookUp(*name, &unlinked));
    GraphNode& node =
        graph_.addNode(unlinked.name, unlinked.type, unlinked.domain, unlinked.outputs.size());
    if (unlinked.op) node.bind(*unlinked.op);
    node.mutableAttrs() = std::move(unlinked.attrs);
    node.overload = std::move(unlinked.overload);
    node.notes = shareNotes(std::move(unlinked.notes));
    node.subgraphs = std::move(unlinked.subgraphs);
    node.body = std::move(unlinked.body);
    Graph::connect(node, operands, captured);
    for (size_t i = 0; i < unlinked.outputs.size(); ++i) {
      node.result(i)->rename(unlinked.outputs[i]);
      if (!unlinked.outputs[i].empty()) values_[unlinked.outputs[i]] = node.result(i);
    }
  }

  const Value* lookUp(const std::string& name, const UnlinkedNode* reader) {
    if (name.empty()) return nullptr;
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    if (nested_) return values_[name] = graph_.addCapture(name);

    std::vector<std::string> known;
    known.reserve(values_.size() + producers_.size());
    for (const auto& entry : values_) known.push_back(entry.first);
    for (const auto& entry : producers_) known.push_back(entry.first);
    std::sort(known.begin(), known.end());
    const std::string hint = suggestion(name, known);
    if (!reader) fail("output '{}' is not defined{}", name, hint);
    fail("layer '{}' reads '{}', which is not defined{}", reader->name, name, hint);
  }

  UnlinkedGraph& unlinked_;
  bool nested_;
  Graph graph_;
  std::unordered_map<std::string, GraphValue*> values_;
  std::unordered_map<std::string, size_t> producers_;
  std::vector<State> states_;
};

}  // namespace

Graph linkGraph(UnlinkedGraph unlinked, bool nested) { return Linker(unlinked, nested).link(); }

}  // namespace ceras
