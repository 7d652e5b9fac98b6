// Layers that act only in training.
#include <algorithm>
#include <array>

#include "formats/keras/translate.hpp"

namespace ceras::keras {
namespace {

constexpr auto kRegularizers =
    std::to_array<std::string_view>({"AlphaDropout", "Dropout", "GaussianDropout", "GaussianNoise",
                                     "SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D"});

/// RandomCrop is not among them: outside training, most versions resize with it.
constexpr auto kAugmentations = std::to_array<std::string_view>({"AugMix",
                                                                 "CutMix",
                                                                 "MixUp",
                                                                 "Mosaic",
                                                                 "RandAugment",
                                                                 "RandomBrightness",
                                                                 "RandomColorDegeneration",
                                                                 "RandomColorJitter",
                                                                 "RandomContrast",
                                                                 "RandomElasticTransform",
                                                                 "RandomErasing",
                                                                 "RandomFlip",
                                                                 "RandomGaussianBlur",
                                                                 "RandomGrayscale",
                                                                 "RandomHeight",
                                                                 "RandomHue",
                                                                 "RandomInvert",
                                                                 "RandomPerspective",
                                                                 "RandomPosterization",
                                                                 "RandomRotation",
                                                                 "RandomSaturation",
                                                                 "RandomSharpness",
                                                                 "RandomShear",
                                                                 "RandomTranslation",
                                                                 "RandomWidth",
                                                                 "RandomZoom",
                                                                 "Solarization"});

bool isAugmentation(const Layer& layer) {
  return std::find(kAugmentations.begin(), kAugmentations.end(), layer.className) !=
         kAugmentations.end();
}

}  // namespace

bool dependsOnTraining(const Layer& layer) {
  const auto has = [&](const char* part) {
    return layer.className.find(part) != std::string::npos;
  };
  return isAugmentation(layer) || has("Dropout") || has("Random") || has("Noise") ||
         (has("BatchNorm") && layer.config.flag("trainable", true));
}

bool recordsDefaultTraining(const Layer& layer, std::pair<int, int> version) {
  const bool trainsByDefault =
      isAugmentation(layer) || layer.className == "Pipeline" || !(layer.isModel || isKnown(layer));
  return trainsByDefault && version.first == 3 && version < std::pair(3, 16);
}

void addTrainingLayers(Translations& table) {
  const auto unchanged = [](Call& call) { return call.input(); };
  table["ActivityRegularization"] = unchanged;
  for (const std::string_view name : kRegularizers) table[std::string(name)] = unchanged;
  for (const std::string_view name : kAugmentations) table[std::string(name)] = unchanged;
}

}  // namespace ceras::keras
