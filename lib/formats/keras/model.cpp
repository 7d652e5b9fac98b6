// Follows the calls of a model and of the models inside it.
#include <algorithm>
#include <list>
#include <set>
#include <utility>

#include "formats/keras/calls.hpp"
#include "formats/keras/ports.hpp"
#include "formats/keras/translate.hpp"
#include "ops/common.hpp"

namespace ceras::keras {
namespace {

/// The rank of the channels-last images that a layer takes; 0 if it takes none.
int64_t imageRankOf(const Layer& layer) {
  if (layer.config.text("data_format", "channels_last") != "channels_last") return 0;
  const bool spatial = layer.className.find("Dropout") == std::string::npos;
  for (const int64_t axes : {1, 2, 3}) {
    if (spatial && layer.className.find(fmt::format("{}D", axes)) != std::string::npos)
      return axes + 2;
  }
  return 0;
}

/// The name of its dtype policy. The `dtype` of an input or a cast is no policy.
std::string policyOf(const Layer& layer) {
  auto policy = layer.config.find("dtype");
  if (!policy || layer.className == "InputLayer" || layer.className == "Cast") return {};
  if (policy->isObject() && policy->find("config")) policy = policy->at("config").find("name");
  return policy && policy->isString() ? policy->text() : "";
}

/// The results of the calls in one functional model.
class CallResults {
 public:
  struct Pending {
    const Layer* layer;
    int64_t index;
    Inbound inbound;
  };

  CallResults(const Layer& model, bool isKeras3)
      : outputs(referencesIn(model.config.at("output_layers"))) {
    for (const Layer& layer : model.layers) {
      const Json::Array calls = layer.calls ? layer.calls->array() : Json::Array();
      for (size_t i = 0; i < calls.size(); ++i) {
        pending.push_back({&layer, static_cast<int64_t>(i),
                           withContext([&] { return layer.describe(); },
                                       [&] { return Inbound(calls[i], layer); })});
      }
    }
    // A nested model counts the call that built it, which the file leaves out. Keras 3 does so only
    // in `output_layers`. Every listed call is read, so the lowest number is that of the first.
    for (const Layer& layer : model.layers) {
      for (Reference& output : outputs) {
        if (isKeras3 && layer.isFunctional() && output.layer == layer.name && output.call > 0)
          --output.call;
      }
    }
    const auto note = [&](const Reference& reference) {
      int64_t& first = firstCall_.try_emplace(reference.layer, 1).first->second;
      first = std::clamp<int64_t>(reference.call, 0, first);
    };
    std::for_each(outputs.begin(), outputs.end(), note);
    for (const Pending& call : pending)
      std::for_each(call.inbound.arguments.begin(), call.inbound.arguments.end(), note);
  }

  void set(const std::string& layer, int64_t call, Terms results) {
    results_[{layer, call}] = std::move(results);
  }

  /// Null while it has not been computed.
  const Term* find(const Reference& reference) const {
    if (reference.call < 0) return nullptr;
    const auto found =
        results_.find({reference.layer, reference.call - firstCall_.at(reference.layer)});
    if (found == results_.end() || reference.result < 0 ||
        reference.result >= std::ssize(found->second))
      return nullptr;
    return &found->second[reference.result];
  }

  std::list<Pending> pending;
  std::vector<Reference> outputs;

 private:
  std::map<std::string, int64_t> firstCall_;
  std::map<std::pair<std::string, int64_t>, Terms> results_;
};

class ModelWalker {
 public:
  ModelWalker(std::pair<int, int> version, TermBuilder& build) : version_(version), build_(build) {}

  void walk(const Layer& model) {
    survey(model);
    Terms inputs;
    for (const Port& port : portsOf(model)) inputs.push_back(addInput(port));
    std::vector<std::string> names;
    if (model.isFunctional()) {
      for (const Reference& port : referencesIn(model.config.at("output_layers")))
        names.push_back(port.key.empty() ? port.layer : port.key);
    } else {
      names.push_back(model.layers.back().name);
    }
    const Terms results = runModel(model, inputs, "");
    names.resize(results.size(), names.back());
    Values outputs;
    for (size_t i = 0; i < results.size(); ++i)
      outputs.push_back(addOutput(names[i], results[i], outputs));
    build_.model().graph.setOutputs(outputs);
  }

 private:
  void survey(const Layer& layer) {
    ++imagesAhead_[imageRankOf(layer)];
    const std::string format = layer.config.text("data_format", "");
    traits_.channelsFirst |= format == "channels_first";
    traits_.channelsLast |= format == "channels_last";
    traits_.computesIn16Bits |= policyOf(layer).ends_with("float16");
    for (const Layer& inner : layer.layers) survey(inner);
  }

  /// What is to be convolved becomes NCHW at once, so that the layers before that can be folded.
  Term readyForImages(const Term& x) {
    return x.rank() > 2 && imagesAhead_[x.rank()] > 0 && x.layout == plan::rowMajor(x.rank())
               ? build_.inLayout(x, channelsFirst(x.rank()))
               : x;
  }

  Term addInput(const Port& port) {
    const std::string& name = port.name;
    if (!port.shape)
      fail("the model was saved before it was built, so the shape of '{}' is not known", name);
    if (!ports_.insert(name).second) fail("it has two inputs named '{}'", name);
    TensorType type{port.dtype(), Shape()};
    if (!isNumeric(type.dtype))
      fail("input '{}' is {}, and not a number", name, nameOf(type.dtype));
    for (const Json& dim : port.shape->array()) {
      type.shape->push_back(!dim.isNull() ? Dim(dim.integer())
                            : type.rank() == 0
                                ? batch_
                                : Dim::symbol(fmt::format("{}_{}", name, type.rank())));
    }
    checkShape(*type.shape);
    GraphValue* input = build_.model().graph.addInput(name);
    input->declared = std::make_shared<const Declaration>(Declaration{type});
    input->setType(type);
    build_.beginLayer(name, false);
    const Term x = readyForImages({input, plan::rowMajor(type.rank())});
    return type.dtype == DType::Float32
               ? x
               : build_.map("Cast", x, {}, {{"to", static_cast<int64_t>(DType::Float32)}});
  }

  const Value* addOutput(const std::string& wish, const Term& result, const Values& earlier) {
    std::string name = wish;
    for (int copy = 1; !ports_.insert(name).second; ++copy) name = fmt::format("{}_{}", wish, copy);
    build_.beginLayer(name, false);
    const Value* value = build_.plain(result).value;
    if (!value->producer() || std::find(earlier.begin(), earlier.end(), value) != earlier.end())
      value = build_.add("Identity", {value});
    build_.model().graph.edit(*value).rename(name);
    return value;
  }

  Terms runModel(const Layer& model, Terms values, const std::string& prefix) {
    if (model.isFunctional()) return runFunctional(model, values, prefix);
    for (const Layer& layer : model.layers) {
      if (layer.className == "InputLayer") continue;
      std::vector<Argument> arguments;
      for (const Term& x : values) arguments.push_back({x});
      values = runLayer(layer, arguments, nullptr, prefix);
    }
    return values;
  }

  Terms runFunctional(const Layer& model, const Terms& inputs, const std::string& prefix) {
    CallResults results(model, version_.first >= 3);
    const std::vector<Reference> ports = referencesIn(model.config.at("input_layers"));
    if (ports.size() != inputs.size())
      fail("it takes {}, not {}", counted(ports.size(), "input"), inputs.size());
    for (size_t i = 0; i < ports.size(); ++i) results.set(ports[i].layer, 0, {inputs[i]});
    // A shared layer's later calls may read layers that are listed after it.
    const auto tryCall = [&](const CallResults::Pending& call) {
      std::vector<Argument> arguments;
      for (const Reference& reference : inPortOrder(*call.layer, call.inbound.arguments)) {
        const Term* term = reference.constant ? nullptr : results.find(reference);
        if (!term && !reference.constant) return false;
        arguments.push_back({term ? *term : Term(), reference.constant});
      }
      const bool outer = training_;
      if (!recordsDefaultTraining(*call.layer, version_))
        training_ = call.inbound.trains.value_or(outer);
      results.set(call.layer->name, call.index,
                  runLayer(*call.layer, arguments, &call.inbound, prefix));
      training_ = outer;
      return true;
    };
    for (bool progressed = true; progressed;) {
      progressed = false;
      for (auto call = results.pending.begin(); call != results.pending.end();) {
        const bool done = tryCall(*call);
        call = done ? results.pending.erase(call) : std::next(call);
        progressed = progressed || done;
      }
    }
    if (!results.pending.empty())
      fail("{} reads a result that no layer gives", results.pending.front().layer->describe());
    Terms outputs;
    for (const Reference& output : results.outputs) {
      if (!results.find(output)) fail("its output '{}' is not among its layers", output.layer);
      outputs.push_back(*results.find(output));
    }
    if (outputs.empty()) fail("it has no output");
    return outputs;
  }

  /// A model with a list of inputs may be called with a dictionary of their names.
  static std::vector<Reference> inPortOrder(const Layer& layer,
                                            const std::vector<Reference>& given) {
    if (!layer.isFunctional()) return given;
    std::vector<Reference> ordered;
    for (const Reference& port : referencesIn(layer.config.at("input_layers"))) {
      const std::string& key = port.key.empty() ? port.layer : port.key;
      const auto match = std::find_if(given.begin(), given.end(),
                                      [&](const Reference& r) { return r.key == key; });
      if (match == given.end()) return given;
      ordered.push_back(*match);
    }
    return ordered;
  }

  /// `inbound` is null in a Sequential. An activation's nodes are named after its owner.
  Terms runLayer(const Layer& layer, const std::vector<Argument>& arguments, const Inbound* inbound,
                 const std::string& prefix, bool isActivation = false) {
    constexpr size_t kMostCalls = 100'000;
    if (++calls_ > kMostCalls) fail("the model expands to more than {} layers", kMostCalls);
    Call call{build_,
              layer,
              inbound && inbound->settings ? Config(*inbound->settings) : layer.config,
              arguments,
              inbound ? inbound->listed : arguments.size() > 1,
              version_,
              traits_,
              inbound ? inbound->index : std::nullopt};
    return withContext(
        [&] { return layer.describe(); },
        [&]() -> Terms {
          const std::string name = prefix + layer.name;
          if (layer.isModel) {
            build_.beginLayer(name, false);
            return runModel(layer, conformedInputs(call), name + "/");
          }
          if (training_ && dependsOnTraining(layer))
            fail(
                "it is called with training=True, so its result is random or depends on the batch");
          --imagesAhead_[imageRankOf(layer)];
          if (!isActivation) build_.beginLayer(name);
          const Term y = translate(call);
          if (!layer.layers.empty())
            return runLayer(layer.layers[0], {{y}}, nullptr, name + "/", true);
          return {layer.className == "Reshape" ? readyForImages(y) : y};
        });
  }

  std::pair<int, int> version_;
  TermBuilder& build_;
  Dim batch_ = Dim::symbol("batch");
  std::set<std::string> ports_;
  /// By the rank of the images: how many layers that take them are still to come.
  std::map<int64_t, int64_t> imagesAhead_;
  size_t calls_ = 0;
  bool training_ = false;
  ModelTraits traits_;
};

}  // namespace

void translateModel(const Layer& model, std::pair<int, int> version, TermBuilder& build) {
  ModelWalker(version, build).walk(model);
}

}  // namespace ceras::keras
