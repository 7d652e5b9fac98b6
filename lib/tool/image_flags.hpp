// The flags that say how images become inputs, which ceras-opt and ceras-run share.
#pragma once

#include <cmath>

#include "data/preprocessing.hpp"
#include "tool/flags.hpp"

namespace ceras {

class ImageFlags {
 public:
  void addTo(Flags& flags) {
    flags.option_defaults()->group("Images, which become (pixel / 255 - mean) / std");
    flags.addValue("--preprocess", preset_, "NAME",
                   "imagenet, as torchvision; or yolo. The flags below override it");
    flags.addValue("--mean", mean_, "A,B,C", "One number, or one for each channel; by default 0");
    flags.addValue("--std", deviation_, "A,B,C", "The same; by default 1");
    flags.addValue("--pixel-range", range_, "255",
                   "For a model that takes 0 to 255: do not divide");
    flags.add_flag("--bgr", bgr_, "For a model that takes blue first");
    flags.addValue("--resize", resize_, "HOW", "crop, the default; pad, on grey; or stretch");
    flags.addValue("--crop-fraction", cropFraction_, "F",
                   "The share of the short side that crop keeps; by default 1");
    flags.addValue("--interpolation", interpolation_, "HOW",
                   "bilinear, the default, or bicubic, as Pillow's; or opencv");
    flags.addValue("--image-size", size_, "HxW", "For a model that takes any size");
  }

  /// Throws UsageError.
  data::Preprocessing read() const {
    data::Preprocessing steps = preset();
    steps.normalizationIsPreset = steps.normalizes() && mean_.empty() && deviation_.empty();
    if (!mean_.empty()) steps.mean = numbers(mean_, ',', "--mean");
    if (!deviation_.empty()) steps.deviation = numbers(deviation_, ',', "--std");
    if (range_ != 1 && range_ != UINT8_MAX)
      fail<UsageError>("--pixel-range takes 1 or 255, not {}", range_);
    steps.range = range_;
    steps.bgr = bgr_;
    choose(steps.resize, resize_, "--resize", {"crop", "pad", "stretch"});
    choose(steps.interpolation, interpolation_, "--interpolation",
           {"bilinear", "bicubic", "opencv"});
    if (cropFraction_) {
      constexpr double kLeastFraction = 0.01;
      steps.cropFraction = *cropFraction_;
      if (!(steps.cropFraction >= kLeastFraction && steps.cropFraction <= 1))
        fail<UsageError>("--crop-fraction takes a share from {} to 1, such as 0.875",
                         kLeastFraction);
      if (steps.resize != data::Preprocessing::Crop)
        throw UsageError("--crop-fraction needs --resize crop");
    }
    if (std::any_of(steps.deviation.begin(), steps.deviation.end(),
                    [](double d) { return d <= 0; }))
      throw UsageError("--std takes positive numbers");
    constexpr double kLongestSide = 10'000;
    for (const double side : numbers(size_, 'x', "--image-size"))
      steps.size.push_back(
          side == std::clamp(std::floor(side), 1.0, kLongestSide) ? std::llround(side) : 0);
    if (steps.size.size() == 1) steps.size.push_back(steps.size[0]);
    if (steps.size.size() > 2 || std::count(steps.size.begin(), steps.size.end(), 0) > 0)
      fail<UsageError>("--image-size takes a height and a width, as in 480x640, not '{}'", size_);
    return steps;
  }

 private:
  /// Sets `choice` to the place of `word` among the `words`, unless it is empty.
  template <class Choice>
  static void choose(Choice& choice, const std::string& word, std::string_view flag,
                     std::vector<std::string> words) {
    const auto found = std::find(words.begin(), words.end(), word);
    if (found != words.end()) choice = static_cast<Choice>(found - words.begin());
    if (found != words.end() || word.empty()) return;
    fail<UsageError>("{} takes {} or {}, not '{}'{}", flag,
                     join(std::vector(words.begin(), words.end() - 1), ", "), words.back(), word,
                     suggestion(word, words));
  }

  data::Preprocessing preset() const {
    enum { ImageNet, Yolo, None } chosen = None;
    choose(chosen, preset_, "--preprocess", {"imagenet", "yolo"});
    if (chosen == ImageNet)
      return {.mean = {0.485, 0.456, 0.406},
              .deviation = {0.229, 0.224, 0.225},
              .cropFraction = 224.0 / 256};
    if (chosen == Yolo)
      return {.resize = data::Preprocessing::Pad, .interpolation = kernels::Resample::OpenCv};
    return {};
  }

  static std::vector<double> numbers(const std::string& text, char separator,
                                     std::string_view flag) {
    std::vector<double> list;
    for (const std::string& word :
         text.empty() ? std::vector<std::string>() : CLI::detail::split(text, separator)) {
      double number = NAN;
      if (!CLI::detail::lexical_cast(CLI::detail::trim_copy(word, " []()"), number) ||
          !std::isfinite(number))
        fail<UsageError>("{} takes numbers with '{}' between them, not '{}'", flag, separator,
                         text);
      list.push_back(number);
    }
    return list;
  }

  std::string preset_;
  std::string mean_;
  std::string deviation_;
  double range_ = 1;
  bool bgr_ = false;
  std::string resize_;
  std::optional<double> cropFraction_;
  std::string interpolation_;
  std::string size_;
};

/// Throws UsageError for a number that --threads does not take.
inline void checkThreads(int threads) {
  constexpr int kMostThreads = 256;
  if (threads < 1 || threads > kMostThreads)
    fail<UsageError>("--threads takes a number from 1 to {}", kMostThreads);
}

}  // namespace ceras
