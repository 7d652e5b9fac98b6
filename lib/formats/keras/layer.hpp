// A Keras model as its file describes it: a tree of layers, each with its settings and weights.
#pragma once

#include "formats/keras/hdf5.hpp"
#include "support/json.hpp"

namespace ceras::keras {

/// A `config` object. Errors name the key, and a null counts as absent.
class Config {
 public:
  explicit Config(Json json) : json_(std::move(json)) {}

  const Json& json() const { return json_; }
  std::optional<Json> find(std::string_view key) const;
  Json at(std::string_view key) const;
  bool flag(std::string_view key, bool fallback) const;
  int64_t integer(std::string_view key, int64_t fallback) const;
  double real(std::string_view key, double fallback) const;
  std::string text(std::string_view key, const std::string& fallback) const;
  /// One number, or nested lists of them, flattened.
  Ints ints(std::string_view key, const Ints& fallback) const;

 private:
  Json json_;
};

bool hasClass(const Json& json, std::string_view name);
/// Sees through the wrapper in which Keras writes a tuple.
Json untupled(const Json& json);
/// A number, nested lists of them, or a serialized array, as float32.
Tensor arrayOf(const Json& json);

struct Layer {
  /// `json` has a `class_name` and a `config`, and must outlive the layer.
  explicit Layer(const Json& json, int depth = 0);

  std::string describe() const;
  bool isFunctional() const { return isModel && config.find("output_layers"); }
  /// Whether it stands for a function of TensorFlow, in Keras 2.
  bool wrapsFunction() const { return className == "TFOpLambda" || className == "SlicingOpLambda"; }

  /// Without the package that a custom one is registered under.
  std::string className;
  std::string name;
  Config config;
  /// Null in a Sequential.
  std::optional<Json> calls;
  /// The same for each mention of a layer that several models share.
  std::optional<Json> sharedId;
  /// Its class is not one of Keras's own.
  bool isForeign = false;
  /// How that shows, if it is named like one and the file does not say.
  std::string foreignSign;
  /// The file says that it is a function of keras.ops.
  bool isOperation = false;
  bool isModel = false;
  /// Those of a model. Of any other layer, its `activation`, if that is a layer.
  std::vector<Layer> layers;
  /// In the order in which the layer makes them.
  std::vector<Tensor> weights;
};

/// Whether a `module` is part of Keras or TensorFlow.
bool isKerasModule(const std::string& module);

/// Why Keras's class of this name did not save the config, such as "has no 'gain'"; else empty.
std::string signOfAnotherClass(const std::string& className, const Config& config);

/// Whether this is a class of Keras's own that can be translated.
bool isKnown(const Layer& layer);

/// From the model.weights.h5 of a .keras file.
void attachByClass(Layer& model, const Hdf5File& file, bool isKeras3);
/// From a .h5 file.
void attachByName(Layer& model, const Hdf5File& file);

}  // namespace ceras::keras
