#include "codegen/calls.hpp"

#include "codegen/spelling.hpp"
#include "plan/names.hpp"
#include "support/text.hpp"

namespace ceras::cpp {
namespace {

using namespace kernels;

std::string field(std::string_view name, int64_t value) {
  return fmt::format("/*{}=*/{}", name, value);
}

std::string field(std::string_view name, std::span<const int64_t> values) {
  return fmt::format("/*{}=*/{{{}}}", name, join(Ints(values.begin(), values.end()), ", "));
}

std::string field(std::string_view name, const Strides& strides, const Loops& loops) {
  return field(name, std::span(strides).first(loops.count));
}

std::string flag(std::string_view name, bool value) {
  return fmt::format("/*{}=*/{}", name, value);
}

std::string field(Type type) { return typeOf(static_cast<DType>(type)); }

std::string field(const Loops& loops) {
  return fmt::format("Loops{{{}, {}}}", loops.count, field("sizes", loops.sizes, loops));
}

std::string field(const Axes& axes) {
  std::vector<std::string> parts;
  for (const Axis& a : axes) {
    Ints values{a.in, a.out, a.kernel, a.stride, a.dilation, a.padBegin, a.padEnd};
    while (!values.empty() && values.back() == (values.size() > 5 ? 0 : 1)) values.pop_back();
    parts.push_back("{" + join(values, ", ") + "}");
  }
  return "Axes{{" + join(parts, ", ") + "}}";
}

std::string field(const Activation& activation) {
  const std::string kind = fmt::format("Activation::{}", plan::nameOf(activation.kind));
  if (activation.alpha == 0 && activation.beta == 0) return "{" + kind + "}";
  return fmt::format("{{{}, {}, {}}}", kind, floatOf(activation.alpha), floatOf(activation.beta));
}

template <class Enum>
std::string choice(std::string_view scope, Enum value) {
  return fmt::format("{}::{}", scope, plan::nameOf(value));
}

std::string field(const Epilogue& epilogue) {
  return fmt::format("Epilogue{{{}, {}, {}, {}, {}}}", field(epilogue.type),
                     choice("Rounding", epilogue.rounding), field("zero", epilogue.zero),
                     field("min", epilogue.min), field("max", epilogue.max));
}

std::string field(const Resample& w) {
  const auto span = [](const Resample::Span& s) {
    return fmt::format("{{{}, {}, {}, {}}}", s.in, s.scaled, s.first, s.count);
  };
  return fmt::format("Resample{{{}, {}, {}, {}, {}}}", field(w.type),
                     choice("Resample", w.interpolation), field("channels", w.channels),
                     span(w.rows), span(w.columns));
}

std::string floatsOf(std::span<const float> numbers) {
  std::vector<std::string> parts;
  for (const float number : numbers) parts.push_back(floatOf(number));
  return "{" + join(parts, ", ") + "}";
}

std::string levelsOf(const Boxes& w) {
  const auto map = [](const Boxes::Map& m) {
    return fmt::format("{{{}, {}, {}, {}}}", field(m.type), floatOf(m.scale), field("zero", m.zero),
                       field("steps", m.steps));
  };
  std::vector<std::string> levels;
  for (const Boxes::Level& level : std::span(w.levels).first(w.levelCount)) {
    levels.push_back(fmt::format("{{{}, {}, {}, {},\n        {},\n        {}}}", level.height,
                                 level.width, floatOf(level.stride),
                                 floatsOf(std::span(level.anchors).first(2 * w.anchors)),
                                 map(level.places), map(level.scores)));
  }
  return "{{" + join(levels, ",\n       ") + "}}";
}

struct CallSpeller {
  KernelCall operator()(const Convert& w) const {
    return {"Convert", "convert.cpp", {field(w.from), field(w.to), field("count", w.count)}};
  }
  KernelCall operator()(const Activate& w) const {
    return {
        "Activate", "layers.cpp", {field(w.type), field("count", w.count), field(w.activation)}};
  }
  KernelCall operator()(const Unary& w) const {
    return {"Unary",
            "elementwise.cpp",
            {field(w.type), field("count", w.count), choice("Unary", w.function)}};
  }
  KernelCall operator()(const Binary& w) const {
    return {"Binary",
            "elementwise.cpp",
            {field(w.type), choice("Binary", w.operation), field(w.loops), field("a", w.a, w.loops),
             field("b", w.b, w.loops)}};
  }
  KernelCall operator()(const Choose& w) const {
    return {"Choose",
            "movement.cpp",
            {field("elementSize", w.elementSize), field(w.loops),
             field("condition", w.condition, w.loops), field("a", w.a, w.loops),
             field("b", w.b, w.loops)}};
  }
  KernelCall operator()(const Copy& w) const {
    return {"Copy",
            "movement.cpp",
            {field("elementSize", w.elementSize), field(w.loops), field("from", w.from, w.loops),
             field("to", w.to, w.loops)}};
  }
  KernelCall operator()(const Take& w) const {
    return {"Take",
            "movement.cpp",
            {field("elementSize", w.elementSize), field("outer", w.outer), field("size", w.size),
             field("count", w.count), field("inner", w.inner)}};
  }
  KernelCall operator()(const Locate& w) const {
    return {"Locate",
            "indexing.cpp",
            {field(w.loops), field("tuples", w.tuples, w.loops), field("origin", w.origin, w.loops),
             field("tupleStep", w.tupleStep), field(w.axes), field("steps", w.steps, w.axes)}};
  }
  KernelCall operator()(const Scatter& w) const {
    return {"Scatter",
            "indexing.cpp",
            {field(w.type), choice("Scatter", w.operation), field("elementSize", w.elementSize),
             field("size", w.size), field("count", w.count), field("inner", w.inner)}};
  }
  KernelCall operator()(const Sort& w) const {
    return {"Sort",
            "indexing.cpp",
            {field(w.type), flag("descending", w.descending), field("rows", w.rows),
             field("length", w.length), field("count", w.count)}};
  }
  KernelCall operator()(const Scan& w) const {
    return {"Scan",
            "reduce.cpp",
            {field(w.type), flag("exclusive", w.exclusive), flag("reverse", w.reverse),
             field("outer", w.outer), field("length", w.length), field("inner", w.inner)}};
  }
  KernelCall operator()(const Reduce& w) const {
    return {"Reduce",
            "reduce.cpp",
            {field(w.type), choice("Reduce", w.operation), field("outer", w.outer),
             field("length", w.length), field("inner", w.inner)}};
  }
  KernelCall operator()(const Softmax& w) const {
    return {
        "Softmax", "layers.cpp", {field(w.type), field("rows", w.rows), field("length", w.length)}};
  }
  KernelCall operator()(const Pack& w) const {
    return {"Pack",
            "layers.cpp",
            {field(w.type), field("groups", w.groups), field("outputs", w.outputs),
             field("taps", w.taps), field("inputs", w.inputs), field("strides", w.strides)}};
  }
  KernelCall operator()(const Conv& w) const {
    return {"Conv",
            "layers.cpp",
            {field(w.type), choice("Conv", w.method), field("batch", w.batch),
             field("groups", w.groups), field("inputs", w.inputs), field("outputs", w.outputs),
             field(w.axes), field(w.activation)}};
  }
  KernelCall operator()(const Slide& w) const {
    return {"Slide",
            "layers.cpp",
            {field(w.type), choice("Slide", w.operation), field("batch", w.batch),
             field("channels", w.channels), field(w.axes), field(w.activation)}};
  }
  KernelCall operator()(const Overlap& w) const {
    return {"Overlap",
            "layers.cpp",
            {field(w.type), field("batch", w.batch), field("groups", w.groups),
             field("channels", w.channels), field(w.axes)}};
  }
  KernelCall operator()(const Warp& w) const {
    return {"Warp",
            "warp.cpp",
            {field(w.type), choice("Warp", w.mode), choice("Warp", w.padding),
             flag("alignCorners", w.alignCorners), field("batch", w.batch),
             field("channels", w.channels), field("points", w.points), field("rank", w.rank),
             field("sizes", w.sizes)}};
  }
  KernelCall operator()(const Rescale& w) const {
    return {
        "Rescale",
        "integers.cpp",
        {field(w.type), field("rows", w.rows), field("channels", w.channels), field(w.epilogue)}};
  }
  KernelCall operator()(const Combine& w) const {
    return {"Combine",
            "integers.cpp",
            {field(w.type), choice("Combine", w.operation), field(w.loops),
             field("a", w.a, w.loops), field("b", w.b, w.loops), field("zeros", w.zeros),
             field("multipliers", w.multipliers), field("shift", w.shift), field(w.epilogue),
             field("termShifts", w.termShifts), field("sumMultiplier", w.sumMultiplier)}};
  }
  KernelCall operator()(const Lookup& w) const {
    return {"Lookup",
            "integers.cpp",
            {field(w.from), field(w.to), field("count", w.count), field("lowest", w.lowest),
             field("entries", w.entries)}};
  }
  KernelCall operator()(const IntegerConv& w) const {
    return {"IntegerConv",
            "integers.cpp",
            {choice("IntegerConv", w.method), field(w.type), field("batch", w.batch),
             field("groups", w.groups), field("inputs", w.inputs), field("outputs", w.outputs),
             field(w.axes), field("zero", w.zero), field(w.epilogue),
             flag("fitsFloats", w.fitsFloats), flag("fitsLongs", w.fitsLongs)}};
  }
  KernelCall operator()(const Peak& w) const {
    return {"Peak",
            "integers.cpp",
            {field(w.type), field("batch", w.batch), field("channels", w.channels), field(w.axes)}};
  }
  KernelCall operator()(const Total& w) const {
    return {"Total",
            "integers.cpp",
            {field(w.type), field("outer", w.outer), field("length", w.length),
             field("inner", w.inner)}};
  }
  KernelCall operator()(const IntegerSoftmax& w) const {
    return {"IntegerSoftmax", "integers.cpp", {field("rows", w.rows), field("length", w.length)}};
  }
  KernelCall operator()(const Quantize& w) const {
    return {
        "Quantize", "integers.cpp", {field("count", w.count), floatOf(w.scale), field(w.epilogue)}};
  }
  KernelCall operator()(const Dequantize& w) const {
    return {"Dequantize",
            "integers.cpp",
            {field(w.type), field("count", w.count), floatOf(w.scale), field("zero", w.zero)}};
  }
  KernelCall operator()(const Frame& w) const {
    return {"Frame",
            "frame.cpp",
            {choice("Frame", w.format), field("batch", w.batch), field("height", w.height),
             field("width", w.width), field(w.resample)}};
  }
  KernelCall operator()(const Boxes& w) const {
    const auto mapping = [](const Boxes::Mapping& m) {
      return floatsOf(std::array{m.scale, m.shift, m.limit});
    };
    return {"Boxes",
            "boxes.cpp",
            {field("batch", w.batch), field("classes", w.classes), field("anchors", w.anchors),
             field("bins", w.bins), field("levelCount", w.levelCount), levelsOf(w),
             floatOf(w.confidence), floatOf(w.iou), field("most", w.most),
             "{{" + mapping(w.mappings[0]) + ", " + mapping(w.mappings[1]) + "}}"}};
  }
  template <class Other>
  KernelCall operator()(const Other& /*work*/) const {
    fail<Unsupported>(
        "its kernel is part of this program; define it in an operator file to emit it");
  }
};

}  // namespace

KernelCall kernelCallOf(const plan::Work& work) { return std::visit(CallSpeller(), work); }

}  // namespace ceras::cpp
