// What each kind of Keras layer becomes.
#pragma once

#include <functional>

#include "formats/keras/layer.hpp"
#include "formats/terms.hpp"

namespace ceras::keras {

/// What a layer is called with: a tensor, or else a constant.
struct Argument {
  Term term;
  Tensor constant;
};

/// What holds for some layer of the whole model.
struct ModelTraits {
  bool channelsFirst = false;
  bool channelsLast = false;
  /// Its dtype policy is one such as mixed_float16.
  bool computesIn16Bits = false;
};

/// One call of a layer.
struct Call {
  TermBuilder& build;
  const Layer& layer;
  /// The layer's; for a TFOpLambda, the keyword arguments of the call.
  Config config;
  std::vector<Argument> arguments;
  /// The arguments came as one list, as those of a merging layer do.
  bool listed = false;
  /// Such as {3, 15}.
  std::pair<int, int> version;
  ModelTraits traits;
  /// What stands between the brackets of x[...].
  std::optional<Json> index;
  size_t weightsTaken = 0;

  /// The only argument.
  const Term& input() const;
  Terms inputs() const;
  /// The next one, as float32.
  Tensor weight();
  /// The same, which must have this shape.
  Tensor weight(const Ints& shape);
  /// The size of a logical axis of the input, which must be known.
  int64_t size(int64_t axis) const;
  /// Applies the layer's `activation`, unless that is a layer, which has a call of its own.
  Term activated(const Term& y) const;
  bool isChannelsLast() const {
    return config.text("data_format", "channels_last") == "channels_last";
  }
  /// The input as NCHW, given its number of spatial axes.
  Term image(int64_t axes) const;
  /// The values that `x` has as `dtype`, in float32. A cast that a dtype policy needs is left out.
  Term cast(const Term& x, DType dtype) const;
};

using Translation = std::function<Term(Call&)>;
/// By class name. The functions of keras.ops and of TFOpLambda are among them.
using Translations = std::map<std::string, Translation, std::less<>>;

void addActivations(Translations& table);
void addArithmetic(Translations& table);
void addIndexing(Translations& table);
void addNormalizations(Translations& table);
void addRescaling(Translations& table);
void addReshapes(Translations& table);
void addTrainingLayers(Translations& table);
void addWindows(Translations& table);

/// Whether training=True makes its result random, or dependent on the batch.
bool dependsOnTraining(const Layer& layer);
/// Before 3.16, Keras 3 records a layer's default of training=True as if the call had passed it,
/// and overrides it in a prediction.
bool recordsDefaultTraining(const Layer& layer, std::pair<int, int> version);

/// Translates the call, and sees that it has used all of the layer's weights.
Term translate(Call& call);
/// Nothing unless --ops defines an operator of this name.
std::optional<Term> callCustom(Call& call, const std::string& name);

/// Drops the Transpose between a Dense with a Reshape and the images that follow, by reordering the
/// weights.
void absorbTransposes(Graph& graph);

/// Adds the inputs, layers and outputs of `model`.
void translateModel(const Layer& model, std::pair<int, int> version, TermBuilder& build);

}  // namespace ceras::keras
