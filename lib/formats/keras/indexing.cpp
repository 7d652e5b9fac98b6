// x[...] with Python's basic indices: numbers, slices, None and an ellipsis.
#include <algorithm>

#include "formats/keras/translate.hpp"
#include "ops/common.hpp"

namespace ceras::keras {
namespace {

/// The operands of one Slice.
struct Ranges {
  void add(int64_t axis, int64_t start, int64_t end, int64_t step) {
    axes.push_back(axis);
    starts.push_back(start);
    ends.push_back(end);
    steps.push_back(step);
  }

  /// Keras 3 wraps a slice's start, stop and step in a class, and Keras 2 does not.
  void addSlice(const Term& x, int64_t logical, const Json& json) {
    const bool wrapped = hasClass(json, "__slice__");
    if (!wrapped && !json.find("start")) fail("only numbers and slices are supported as indices");
    const Config slice(wrapped ? json.at("config") : json);
    const auto bound = [&](const char* key, int64_t fallback) {
      return slice.find(key) ? slice.at(key).integer() : fallback;
    };
    const int64_t step = slice.integer("step", 1);
    const int64_t start = bound("start", step > 0 ? 0 : -1);
    const int64_t end = bound("stop", step > 0 ? INT64_MAX : INT64_MIN);
    const int64_t axis = x.axisOf(logical);
    const int64_t leastSize = x.dim(logical).known() ? x.dim(logical).value() : 1;
    if (step < 0 && (start < -leastSize || end >= INT32_MAX)) {
      // Backwards from such bounds, Python may take nothing where ONNX takes something.
      reversed.push_back(axis);
      add(axis, -1 - start, -1 - end, -step);
    } else if (start != 0 || end != INT64_MAX || step != 1) {
      add(axis, start, end, step);
    }
  }

  void addIndex(const Term& x, int64_t logical, int64_t index) {
    const Dim size = x.dim(logical);
    const int64_t limit = size.known() ? size.value() : kMaxDim;
    if (index < -limit || index >= limit) fail("axis {} has no index {}", logical, index);
    add(x.axisOf(logical), index, index == -1 ? INT64_MAX : index + 1, 1);
  }

  Term applied(TermBuilder& build, Term x) const {
    Ranges mirror;
    for (const int64_t axis : reversed) mirror.add(axis, -1, INT64_MIN, -1);
    if (!reversed.empty()) x = mirror.applied(build, x);
    if (axes.empty()) return x;
    return build.map("Slice", x,
                     {build.ints(starts, "starts"), build.ints(ends, "ends"),
                      build.ints(axes, "axes"), build.ints(steps, "steps")});
  }

  /// The axes that are turned round first.
  Ints reversed;
  Ints axes;
  Ints starts;
  Ints ends;
  Ints steps;
};

Term getItem(Call& call) {
  if (!call.index) fail("it has no index");
  TermBuilder& build = call.build;
  const Term x = build.unscrambled(call.input());
  const Json key = untupled(*call.index);
  const Json::Array items = key.isArray() ? key.array() : Json::Array{key};
  const auto isEllipsis = [](const Json& item) { return hasClass(item, "__ellipsis__"); };
  const int64_t ellipses = std::count_if(items.begin(), items.end(), isEllipsis);
  const int64_t indexed =
      std::count_if(items.begin(), items.end(), [](const Json& item) { return !item.isNull(); }) -
      ellipses;
  if (ellipses > 1 || indexed > x.rank())
    fail("its index does not fit an input of rank {}", x.rank());
  Ranges ranges;
  Ints dropped;  // Logical axes of the input.
  Ints added;    // Logical axes of the result.
  int64_t axis = 0;
  for (const Json& item : items) {
    if (item.isNull()) {
      added.push_back(axis - std::ssize(dropped) + std::ssize(added));
    } else if (isEllipsis(item)) {
      axis += x.rank() - indexed;
    } else if (untupled(item).isArray()) {
      fail("only numbers and slices are supported as indices");
    } else if (item.isObject()) {
      ranges.addSlice(x, axis++, item);
    } else {
      dropped.push_back(axis);
      ranges.addIndex(x, axis++, item.integer());
    }
  }
  return build.unsqueezed(build.squeezed(ranges.applied(build, x), dropped), added);
}

}  // namespace

void addIndexing(Translations& table) {
  table["GetItem"] = table["__operators__.getitem"] = getItem;
}

}  // namespace ceras::keras
