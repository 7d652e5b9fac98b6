// A .h5 file names a layer's class, and not its module. What the class saved tells Keras's own from
// a user's of the same name. The keys are those of Keras 2.2 to 3.16.
#include <algorithm>
#include <array>

#include "formats/keras/layer.hpp"
#include "support/text.hpp"

namespace ceras::keras {
namespace {

struct Signature {
  /// Patterns of class names, and of the keys that they may save, with spaces between them.
  std::string_view classes;
  std::string_view keys;
  /// Whether every version saves one of those keys at least.
  bool savesAny = true;
};

constexpr std::string_view kKeysOfAllLayers =
    "name trainable dtype dynamic autocast batch_input_shape batch_shape input_shape data_format "
    "seed rng_type *_initializer *_regularizer *_constraint";
/// The functions of keras.ops are saved like layers, but are never `trainable`.
constexpr std::string_view kKeysOfOperations =
    "alpha approximate axes axis initial keepdims negative_slope new_shape newshape x_max x_min";

constexpr auto kSignatures = std::to_array<Signature>({
    {"Add Average Flatten Identity Maximum Minimum Multiply Subtract", "", false},
    {"Activation", "activation"},
    {"ActivityRegularization", "l1 l2"},
    {"*Dropout* GaussianNoise", "rate noise_shape stddev"},
    {"AugMix CutMix MixUp Mosaic RandAugment Random* Solarization",
     "*factor all_ops alpha bounding_box_format chain_depth fill_* interpolation kernel_size mode "
     "num_* offset scale sigma value_range"},
    {"*BatchNormalization*",
     "axis center epsilon momentum scale renorm* synchronized virtual_batch_size"},
    {"Concatenate Softmax", "axis robust_masking"},
    {"*Conv?D*",
     "activation depth_multiplier dilation_rate filters groups kernel_size lora_* output_padding "
     "padding quantization_config strides use_bias"},
    {"Cropping?D", "cropping"},
    {"Dense", "activation lora_* quantization_config units use_bias"},
    {"ELU LeakyReLU", "alpha negative_slope"},
    {"Global*Pooling?D", "keepdims", false},
    {"*Pooling?D", "padding pool_size strides"},
    {"LayerNormalization", "axis center epsilon rms_scaling scale"},
    {"Normalization", "axis invert mean variance"},
    {"PReLU", "shared_axes"},
    {"Permute", "dims"},
    {"ReLU", "max_value negative_slope threshold"},
    {"Rescaling", "offset scale"},
    {"Reshape", "target_shape"},
    {"ThresholdedReLU", "theta"},
    {"UpSampling?D", "interpolation size"},
    {"ZeroPadding?D", "padding"},
});

bool isAmong(const std::string& word, std::string_view patterns) {
  for (size_t at = 0, end = 0; at < patterns.size(); at = end + 1) {
    end = std::min(patterns.find(' ', at), patterns.size());
    if (isLike(word, std::string(patterns.substr(at, end - at)))) return true;
  }
  return false;
}

}  // namespace

std::string signOfAnotherClass(const std::string& className, const Config& config) {
  const auto signature = std::ranges::find_if(
      kSignatures, [&](const Signature& known) { return isAmong(className, known.classes); });
  const bool isLayer = config.json().find("trainable").has_value();
  if (isLayer && signature == kSignatures.end()) return "is a function, and not a layer";
  bool savedAny = false;
  for (const auto& [key, value] : config.json().object()) {
    const bool isOwn = signature != kSignatures.end() && isAmong(key, signature->keys);
    savedAny = savedAny || isOwn;
    // A later version may add a key, which is then null until somebody uses it.
    if (!isOwn && !isAmong(key, kKeysOfAllLayers) && !value.isNull() &&
        (isLayer || !isAmong(key, kKeysOfOperations)))
      return fmt::format("has no '{}'", key);
  }
  return isLayer && signature->savesAny && !savedAny ? "saves its settings, and this has none" : "";
}

}  // namespace ceras::keras
