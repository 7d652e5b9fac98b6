#include <memory_resource>
#include <stdexcept>
#include <unordered_map>

#include "ir/graph.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

/// Counts the reads of each value that has been defined so far.
using ReadCounts = std::pmr::unordered_map<const Value*, size_t>;

void countReads(std::span<const Value* const> reads, const std::string& reader,
                ReadCounts& counts) {
  for (const Value* value : reads) {
    if (!value) continue;
    const auto found = counts.find(value);
    if (found == counts.end())
      fail<std::logic_error>("'{}' reads a value that is not defined before it", reader);
    ++found->second;
  }
}

void checkUses(const Graph& graph, const Value& value, size_t reads) {
  bool consistent = value.uses().size() == reads;
  for (const Use& use : value.uses()) {
    const auto slots = use.node ? GraphNode::of(*use.node).reads() : graph.outputs();
    consistent = consistent && use.index < slots.size() && slots[use.index] == &value;
  }
  if (!consistent) fail<std::logic_error>("the use list of '{}' is wrong", value.name());
}

}  // namespace

void checkInvariants(const Graph& graph) {
  std::pmr::monotonic_buffer_resource arena;
  ReadCounts counts(graph.nodes().size() + graph.weights().size(), &arena);
  for (const Value* input : graph.inputs()) counts[input] = 0;
  for (const Value* capture : graph.captures()) counts[capture] = 0;
  for (const Value& weight : graph.weights()) counts[&weight] = 0;
  for (const GraphNode& node : graph.nodes()) {
    if (node.erased()) fail<std::logic_error>("{} is erased but listed", node.describe());
    countReads(node.reads(), node.name(), counts);
    size_t captures = 0;
    for (const Subgraph& subgraph : node.subgraphs) {
      captures += subgraph.graph->captures().size();
      checkInvariants(*subgraph.graph);
    }
    if (node.reads().size() != node.inputs().size() + captures)
      fail<std::logic_error>("{} does not supply its subgraphs' captures", node.describe());
    for (const Value* result : node.outputs()) counts[result] = 0;
  }
  countReads(graph.outputs(), "the graph's output", counts);
  for (const auto& [value, reads] : counts) checkUses(graph, *value, reads);
}

}  // namespace ceras
