#include "verify/test_sizes.hpp"

#include <algorithm>
#include <set>

#include "ops/common.hpp"
#include "ops/infer.hpp"

namespace ceras {
namespace {

constexpr int64_t kUsualBatch = 2;
constexpr int64_t kUsualSide = 24;

using Symbols = std::map<std::string, Dim, std::less<>>;

TensorType refined(TensorType type, const Declaration* declared, const Symbols& symbols) {
  if (!declared || !declared->type.shape || contradicts(type, declared->type)) return type;
  if (!type.shape) type.shape = Shape(declared->type.rank());
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    Dim dim = declared->type.dim(axis);
    if (const auto named = symbols.find(dim.name()); named != symbols.end()) dim = named->second;
    if (dim.known() && !type.dim(axis).known()) (*type.shape)[axis] = dim;
  }
  return type;
}

bool allStatic(const Graph& root) {
  bool known = true;
  forEachGraph(root, [&](const Graph& graph) {
    for (const GraphNode& node : graph.nodes()) {
      for (const Value* result : node.outputs()) known = known && result->type().isStatic();
    }
  });
  return known;
}

/// The shapes that a node asks for or that its other operands have, with 0 where they are open.
void addHints(const GraphNode& node, std::set<Ints>& hints) {
  if (!node.op()) return;
  if (node.attrs().has("perm")) hints.emplace(node.attrs().ints("perm").size(), 0);
  const OpCall call = callOf(node);
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const auto listed = isInteger(call.type(i).dtype) ? ops::symbolicInts(call, i) : std::nullopt;
    for (const std::optional<Shape>& shape : {listed, call.type(i).shape}) {
      Ints hint;
      for (const Dim& dim : shape.value_or(Shape()))
        hint.push_back(dim.value() > 0 && dim.value() < (1 << 24) ? dim.value() : 0);
      if (!hint.empty() && hint.size() <= 8) hints.insert(hint);
    }
  }
}

/// One way to fill in open sizes.
struct Filling {
  int64_t batch = kUsualBatch;
  /// For the axes that nothing else decides.
  int64_t side = kUsualSide;
  /// Gives the rank, and the sizes of the last axes.
  Ints like;
  /// The first open axis behind the batch, or the last, makes this many elements in all of them.
  int64_t elements = 0;
  bool onLast = false;

  Ints of(const TensorType& type) const {
    const int64_t rank = type.shape ? type.rank() : like.empty() ? 4 : std::ssize(like);
    Ints shape;
    Ints open;
    for (int64_t axis = 0; axis < rank; ++axis) {
      const int64_t at = axis - rank + std::ssize(like);
      const int64_t wanted = at >= 0 && like[at] > 1 ? like[at] : axis == 0 ? batch : side;
      shape.push_back(type.dim(axis).known() ? type.dim(axis).value() : wanted);
      if (!type.dim(axis).known() && (axis > 0 || rank == 1)) open.push_back(axis);
    }
    if (elements == 0 || open.empty()) return shape;
    int64_t& size = shape[onLast ? open.back() : open.front()];
    size = 1;
    const int64_t others = side == 1 ? ops::productOf(shape, 1, rank) : 1;
    size = others > 0 && elements % others == 0 ? elements / others : elements;
    return shape;
  }
};

double volumeOf(const Ints& shape) {
  double volume = 1;
  for (const int64_t size : shape) volume *= static_cast<double>(std::max<int64_t>(size, 1));
  return volume;
}

}  // namespace

Sightings withDeclaredSizes(Sightings seen, const Graph& graph) {
  if (allStatic(graph)) return seen;
  Graph copy = graph.clone();
  copy.isRoot = false;  // A stale declaration is then no error.
  Symbols symbols;
  for (GraphValue* input : copy.inputs()) {
    const auto sighting = seen.find(input->name());
    if (sighting == seen.end()) continue;
    for (int64_t axis = 0; axis < input->type().rank(); ++axis) {
      if (const std::string_view name = input->type().dim(axis).name(); !name.empty())
        symbols.emplace(name, sighting->second.type.dim(axis));
    }
    input->setType(sighting->second.type);
  }
  for (GraphNode& node : copy.nodes()) {
    inferNode(copy, node);
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      GraphValue& result = *node.result(i);
      if (result.type().isStatic()) continue;
      const auto sighting = seen.find(result.name());
      result.setType(sighting != seen.end()
                         ? sighting->second.type
                         : refined(result.type(), declarationOf(copy, result), symbols));
    }
  }
  forEachGraph(copy, [&](const Graph& nested) {
    for (const Value* capture : nested.captures())
      seen.try_emplace(capture->name(), Sighting{capture->type()});
    for (const GraphNode& node : nested.nodes()) {
      for (const Value* result : node.outputs())
        seen.try_emplace(result->name(), Sighting{result->type()});
    }
  });
  return seen;
}

Ints usualShape(const TensorType& type) { return Filling().of(type); }

std::vector<std::vector<Ints>> shapesToTry(const Types& types,
                                           const std::vector<const GraphNode*>& readers) {
  constexpr size_t kMostTries = 200;
  constexpr double kMostElements = 0x1p24;
  std::set<Ints> hints;
  for (const GraphNode* node : readers) addHints(*node, hints);
  std::vector<Filling> fillings{{}, {.side = kUsualBatch}, {.batch = 1}};
  std::set<int64_t> counts;
  for (const Ints& hint : hints) {
    fillings.insert(fillings.end(), {{.like = hint}, {.batch = 1, .side = 1, .like = hint}});
    if (volumeOf(hint) > kMostElements) continue;
    counts.insert(hint.begin(), hint.end());
    counts.insert(static_cast<int64_t>(volumeOf(hint)));
    counts.insert(static_cast<int64_t>(volumeOf({hint.begin() + 1, hint.end()})));
  }
  for (auto count = counts.rbegin(); count != counts.rend(); ++count) {
    for (const int64_t batch : {kUsualBatch, int64_t{1}}) {
      fillings.insert(fillings.end(), {{batch, 1, {}, *count},
                                       {batch, 1, {}, *count, true},
                                       {batch, kUsualSide, {}, *count},
                                       {batch, *count}});
    }
  }
  std::vector<std::vector<Ints>> tries;
  for (size_t i = 0; i < fillings.size() && tries.size() < kMostTries; ++i) {
    std::vector<Ints> shapes;
    bool sensible = fillings[i].side > 0;
    for (const TensorType& type : types) {
      shapes.push_back(fillings[i].of(type));
      sensible = sensible && (type.isStatic() || volumeOf(shapes.back()) <= kMostElements);
    }
    if (sensible && std::find(tries.begin(), tries.end(), shapes) == tries.end())
      tries.push_back(shapes);
  }
  return tries;
}

}  // namespace ceras
