// Two nodes with the same operator, attributes and operands  =>  the first of them.
#include <algorithm>
#include <unordered_map>

#include "common/match.hpp"
#include "ir/graph.hpp"
#include "ops/activation.hpp"
#include "ops/facts.hpp"
#include "passes.hpp"
#include "rewrite/activations.hpp"
#include "support/files.hpp"

namespace ceras::passes {
namespace {

size_t mixed(size_t seed, size_t more) {
  return (seed ^ more) * 0x9E3779B97F4A7C15U + (seed >> 29U);
}

/// A large tensor is sampled, so that its pages need not be read.
size_t hashOfBytes(std::span<const std::byte> bytes) {
  constexpr size_t kSampled = 1024;
  return std::hash<std::string_view>()(asText(bytes.first(std::min(bytes.size(), kSampled))));
}

size_t hashOfOperand(const Value* value) {
  return value && value->constant() ? hashOfBytes(value->constant().bytes())
                                    : std::hash<const Value*>()(value);
}

size_t hashOfAttribute(const AttrValue& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  if (const auto* real = std::get_if<float>(&value)) return std::hash<float>()(*real);
  if (const auto* list = std::get_if<Ints>(&value))
    return hashOfBytes(std::as_bytes(std::span(*list)));
  if (const auto* list = std::get_if<std::vector<float>>(&value))
    return hashOfBytes(std::as_bytes(std::span(*list)));
  return 0;
}

bool swapsFreely(const Node& node) {
  return node.op()->has(OpDef::Commutative) && node.inputs().size() == 2;
}

size_t hashOfNode(const Node& node) {
  size_t hash = std::hash<const OpDef*>()(node.op());
  for (const Attribute& attribute : node.attrs())
    hash = mixed(hash, hashOfAttribute(attribute.value));
  if (swapsFreely(node))
    return hash + mixed(1, hashOfOperand(node.input(0))) + mixed(1, hashOfOperand(node.input(1)));
  for (const Value* input : node.inputs()) hash = mixed(hash, hashOfOperand(input));
  return hash;
}

bool sameOperand(const Value* a, const Value* b) {
  return a == b || (a && b && a->constant() && a->constant() == b->constant());
}

std::pair<const OpDef*, std::string> fusedInto(const Node& layer) {
  const GraphNode* own = activationIn(layer);
  if (!own) return {};
  return {own->op(), ops::describe(*ops::activationOf(*own))};
}

bool computesTheSame(const Node& a, const Node& b) {
  if (a.op() != b.op() || a.outputs().size() != b.outputs().size() || !(a.attrs() == b.attrs()))
    return false;
  if (fusedInto(a) != fusedInto(b)) return false;  // A shared result could not keep either.
  const auto x = a.inputs();
  const auto y = b.inputs();
  return std::equal(x.begin(), x.end(), y.begin(), y.end(), sameOperand) ||
         (swapsFreely(a) && std::equal(x.begin(), x.end(), y.rbegin(), y.rend(), sameOperand));
}

class DuplicateFinder {
 public:
  Rewrite operator()(const Node& node) {
    // An Identity that is left stands between a graph output and another name.
    if (!node.op() || node.op()->has(OpDef::Pinned) || ops::has(&node, OpDef::Alias))
      return NoMatch();
    const size_t hash = hashOfNode(node);
    for (auto [entry, end] = seen_.equal_range(hash); entry != end;) {
      const GraphNode& first = GraphNode::of(*entry->second);
      if (&first == &node) return NoMatch();
      entry = first.erased() ? seen_.erase(entry) : std::next(entry);
      if (first.erased() || !computesTheSame(first, node)) continue;
      Patch patch;
      for (size_t i = 0; i < node.outputs().size(); ++i)
        patch.replace(node.output(i), first.output(i));
      return patch;
    }
    seen_.emplace(hash, &node);
    return NoMatch();
  }

 private:
  std::unordered_multimap<size_t, const Node*> seen_;
};

}  // namespace

Rule mergeDuplicates() { return {"duplicate", {}, DuplicateFinder()}; }

}  // namespace ceras::passes
