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
    flags.addValue("--mean", mean_, "A,B,C", "One number, or one for each channel; by default 0");
    flags.addValue("--std", deviation_, "A,B,C", "The same; by default 1");
    flags.addValue("--pixel-range", range_, "255",
                   "For a model that takes 0 to 255: do not divide");
    flags.add_flag("--bgr", bgr_, "For a model that takes blue first");
    flags.addValue("--resize", resize_, "HOW", "crop, the default; pad, on grey; or stretch");
    flags.addValue("--image-size", size_, "HxW", "For a model that takes any size");
  }

  /// Throws UsageError.
  data::Preprocessing read() const {
    const std::vector<std::string> modes{"crop", "pad", "stretch"};
    const auto mode = std::find(modes.begin(), modes.end(), resize_);
    if (mode == modes.end())
      fail<UsageError>("--resize takes crop, pad or stretch, not '{}'{}", resize_,
                       suggestion(resize_, modes));
    if (range_ != 1 && range_ != UINT8_MAX)
      fail<UsageError>("--pixel-range takes 1 or 255, not {}", range_);
    data::Preprocessing steps{numbers(mean_, ',', "--mean"), numbers(deviation_, ',', "--std"),
                              range_, bgr_,
                              static_cast<data::Preprocessing::Resize>(mode - modes.begin())};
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

  std::string mean_;
  std::string deviation_;
  double range_ = 1;
  bool bgr_ = false;
  std::string resize_ = "crop";
  std::string size_;
};

/// Throws UsageError for a number that --threads does not take.
inline void checkThreads(int threads) {
  constexpr int kMostThreads = 256;
  if (threads < 1 || threads > kMostThreads)
    fail<UsageError>("--threads takes a number from 1 to {}", kMostThreads);
}

}  // namespace ceras
