#include "codegen/vectors.hpp"

#include <algorithm>

#include "eval/evaluator.hpp"
#include "ops/common.hpp"
#include "ops/conv.hpp"
#include "ops/integer.hpp"
#include "runtime/runner.hpp"
#include "schedule/assign.hpp"

namespace ceras::vectors {
namespace {

Tensors computed(const Model& model, const Values& values, const Tensors& inputs) {
  return Runner(partOf(model, values), inputs, 1).run(inputs);
}

/// By the name of the layer. The outputs come from a run without them, as in any other.
std::map<std::string, Tensor> accumulatorsOf(Model model, const Tensors& inputs) {
  ops::exposeAccumulators(model.graph);
  Values values;
  for (const GraphNode& node : model.graph.nodes()) {
    if (ops::hasAccumulator(node)) values.push_back(node.output(1));
  }
  std::map<std::string, Tensor> byLayer;
  for (const Tensor& sums : computed(model, values, inputs))
    byLayer.emplace(values[byLayer.size()]->producer()->name(), sums);
  return byLayer;
}

class Recorder {
 public:
  Recorder(Inference& inference, const Model& model, const Tensors& inputs)
      : inference_(inference),
        grids_(ops::gridsOf(model.graph)),
        accumulators_(accumulatorsOf(model.clone(), inputs)) {
    for (const Vector& vector : inference.vectors) names_.insert(vector.name);
    std::set<const Value*> wanted;
    for (const GraphNode& node : model.graph.nodes()) {
      if (!isListed(node)) continue;
      wanted.insert(node.outputs().begin(), node.outputs().end());
      wanted.insert(node.inputs().begin(), node.inputs().end());
    }
    wanted.erase(nullptr);
    const Values values(wanted.begin(), wanted.end());
    for (const Tensor& x : computed(model, values, inputs))
      tensors_.emplace(values[tensors_.size()], x);
  }

  bool isListed(const GraphNode& node) const {
    return !node.outputs().empty() && grids_.contains(node.output()) && !ops::entersIntegers(node);
  }

  /// What is recorded from now on is a job's own, and is named with this prefix.
  void beginJob(std::string prefix) {
    prefix_ = std::move(prefix);
    indices_.clear();
  }

  Inference::Layer record(const GraphNode& node, const std::string& name, bool channelsLast) {
    layer_ = {&node};
    name_ = name;
    channelsLast_ = channelsLast;
    for (const Value* x : node.inputs()) layer_.operands.push_back(x ? tensors_.at(x) : Tensor());
    const bool moves = !ops::isIntegerLayer(node);
    const int64_t rank = layer_.operands[0].rank();
    const bool slides = node.is("IntMean") || (!moves && node.attrs().has("kernel_shape"));
    planar_ = slides && rank == 3;
    std::vector<std::string> inputs;
    const size_t count = moves ? ops::movedOperands(node) : node.attrs().ints("input_bits").size();
    for (const Value* x : node.inputs().first(std::min(count, node.inputs().size()))) {
      const size_t index = addValue(
          x, moves ? grids_.at(node.output()) : ops::Grid::ofInput(node.attrs(), inputs.size()));
      inputs.push_back(keyOf(index));
    }
    layer_.entry = {
        {"name", name},
        {"type", moves ? node.type() : node.type().substr(3) + (slides && rank == 5 ? "3D" : "")},
        {"inputs", inputs}};
    if (node.attrs().has("kernel_shape")) addWindow(node);
    if (!moves) addArithmetic(node);
    std::vector<std::string> outputs;
    for (const Value* y : node.outputs().first(moves ? node.outputs().size() : 1))
      outputs.push_back(keyOf(layer_.results.emplace_back(addValue(y, grids_.at(y)))));
    layer_.entry["output"] = outputs[0];
    if (outputs.size() > 1) layer_.entry["outputs"] = outputs;
    return std::move(layer_);
  }

 private:
  size_t add(std::string name, const Tensor& values, int64_t bits, JsonTree facts = {}) {
    name = prefix_ + name;
    const std::string stem = fmt::format("{:03}_{}", inference_.vectors.size(), wordOf(name));
    name = printable(name);
    while (!names_.insert(name).second) name += "'";
    inference_.vectors.push_back({name, stem, values.as(DType::Int64), bits, std::move(facts),
                                  channelsLast_ && values.rank() == 4});
    return inference_.vectors.size() - 1;
  }

  size_t addValue(const Value* value, const ops::Grid& grid) {
    if (!indices_.contains(value)) {
      const bool isResult = value->producer() == layer_.node;
      indices_[value] =
          add(prefix_.empty() ? value->name() : name_ + (isResult ? ".output" : ".input"),
              tensors_.at(value), grid.bits,
              {{"scale", shortest(grid.scale)}, {"zero_point", grid.zero}});
    }
    Vector& vector = inference_.vectors[indices_[value]];
    vector.channelsLast = vector.channelsLast || (channelsLast_ && vector.values.rank() == 4);
    return indices_[value];
  }

  /// A layer over one axis is listed as one over an image of one row, which has the same files.
  std::string keyOf(size_t index) {
    Vector row = inference_.vectors[index];
    Ints shape = row.values.shape();
    if (!planar_ || shape.size() != 3) return row.name;
    shape.insert(shape.begin() + 2, 1);
    row.values = row.values.reshaped(shape);
    row.name += " as a row";
    if (names_.insert(row.name).second) inference_.vectors.push_back(row);
    return row.name;
  }

  void addWindow(const GraphNode& node) {
    const Tensor& x = layer_.operands[0];
    const Ints& y = tensors_.at(node.output()).shape();
    const Attrs& attrs = node.attrs();
    const kernels::Axes axes =
        attrs.has("group")
            ? ops::convAxes({attrs, {{true, x.type()}, {true, layer_.operands[1].type()}}}, y,
                            ops::linearFormOf(node)->kind == LinearForm::ConvTranspose)
            : ops::Window::read(attrs, attrs.ints("kernel_shape"), x.type()).axes(x.shape(), y);
    const auto list = [&](auto... fields) {
      Ints numbers;
      for (const auto field : {fields...}) {
        for (const kernels::Axis& axis : std::span(axes).last(planar_ ? 2 : x.rank() - 2))
          numbers.push_back(axis.*field);
      }
      return numbers;
    };
    using kernels::Axis;
    layer_.entry.update({{"kernel_shape", list(&Axis::kernel)},
                         {"strides", list(&Axis::stride)},
                         {"pads", list(&Axis::padBegin, &Axis::padEnd)},
                         {"dilations", list(&Axis::dilation)}});
    for (const char* key : {"group", "count_include_pad"}) {
      if (attrs.has(key)) layer_.entry[key] = attrs.integer(key);
    }
  }

  void addArithmetic(const GraphNode& node) {
    const Attrs& attrs = node.attrs();
    JsonTree& entry = layer_.entry;
    const auto addOperand = [&](const char* key, size_t index, const char* bits) {
      entry[key] = keyOf(add(name_ + "." + key, layer_.operands[index], attrs.integer(bits)));
    };
    if (node.is("IntTable")) {
      addOperand("table", 1, "bits");
      entry["lowest"] = ops::Grid::ofInput(attrs, 0).lowest();
      return;
    }
    if (node.is("IntSoftmax"))
      entry["powers"] = keyOf(add(name_ + ".powers", layer_.operands[1], 32));
    for (const char* key : {"origin", "in_floats"}) {
      if (attrs.has(key)) entry[key] = attrs.integer(key);
    }
    if (const char* key = "coordinate_transformation_mode"; attrs.has(key))
      entry[key] = attrs.text(key);
    if (!attrs.has("rounding")) return;
    if (ops::hasAccumulator(node)) {
      addOperand("weight", 1, "weight_bits");
      addOperand("bias", 2, "accumulator_bits");
      layer_.results.push_back(add(name_ + ".accumulator", accumulators_.at(node.name()),
                                   attrs.integer("accumulator_bits")));
      entry["accumulator"] = keyOf(layer_.results.back());
    }
    const plan::Builder::Scaling scaling = ops::scalingOf(callOf(node));
    if (ops::hasAccumulator(node) && !prefix_.empty()) {
      // As a driver gets them.
      for (const auto& [key, index] :
           {std::pair("multiplier_list", 3), std::pair("shift_list", 4)}) {
        const Tensor list = ops::broadcastTo(layer_.operands[index], layer_.operands[2].shape());
        entry[key] = keyOf(add(name_ + "." + key, list, 32));
      }
    }
    entry.update({{"input_zero_points", attrs.ints("input_zero_points")},
                  {"multipliers", scaling.multipliers},
                  {"shifts", scaling.shifts},
                  {"rounding", attrs.text("rounding")}});
    for (const char* key : {"zero_point", "min", "max"}) entry[key] = attrs.integer(key);
  }

  Inference& inference_;
  std::map<const Value*, ops::Grid> grids_;
  std::map<std::string, Tensor> accumulators_;
  Bindings tensors_;
  std::map<const Value*, size_t> indices_;
  std::set<std::string> names_;
  Inference::Layer layer_;
  std::string name_;
  std::string prefix_;
  bool channelsLast_ = false;
  bool planar_ = false;
};

void addJobs(Inference& inference, const Model& model, const Tensors& inputs,
             const target::Target& target) {
  Model& tiled = *(inference.tiled = std::make_shared<Model>(model.clone()));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i])
      tiled.graph.inputs()[i]->declared =
          std::make_shared<Declaration>(Declaration{inputs[i].type()});
  }
  inferTypes(tiled.graph);
  schedule::Assignments assignments = schedule::assignJobs(tiled, target);
  std::map<std::string, std::vector<const GraphNode*>> chains;
  std::vector<std::string> order;
  for (const GraphNode& node : tiled.graph.nodes()) {
    const std::string& leader = assignments[node.name()].leader;
    if (leader.empty()) continue;
    if (chains[leader].empty()) order.push_back(leader);
    chains[leader].push_back(&node);
  }
  Recorder recorder(inference, tiled, inputs);
  for (const std::string& leader : order) {
    const Assignment& own = assignments[leader];
    const size_t index = inference.jobs.size();
    Inference::UnitCall& job = inference.jobs.emplace_back();
    job.entry = {
        {"index", index}, {"layer", own.layer}, {"unit", own.unit}, {"origin", own.call.origin}};
    recorder.beginJob(fmt::format("job{}.", index));
    for (const GraphNode* node : chains[leader]) {
      if (recorder.isListed(*node))
        job.layers.push_back(
            recorder.record(*node, assignments[node->name()].layer, own.call.channelsLast));
    }
  }
}

}  // namespace

Tensor Vector::inFileOrder() const {
  return channelsLast ? ops::transposed(values, plan::channelsLast(4)) : values;
}

Inference::Inference(const Model& model, const Tensors& inputs, const target::Target* target) {
  if (!ops::hasIntegerLayers(model.graph))
    fail("it has no integer layers; ceras-opt --quantize writes them to a .json file");
  Model copy = model.clone();
  schedule::Assignments units =
      target ? schedule::assignLayers(copy, *target) : schedule::Assignments();
  Recorder recorder(*this, model, inputs);
  for (const GraphNode& node : model.graph.nodes()) {
    if (!recorder.isListed(node)) continue;
    const std::string& unit = units[node.name()].unit;
    const bool channelsLast = target && std::ranges::any_of(target->units, [&](const auto& own) {
                                return own.name == unit && own.channelsLast;
                              });
    layers.push_back(recorder.record(node, node.name(), channelsLast));
    addIfAny(layers.back().entry, {{"unit", unit}});
  }
  if (target) addJobs(*this, model, inputs, *target);
}

}  // namespace ceras::vectors
