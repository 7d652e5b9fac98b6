#include "pipeline/settings.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "ops/vision.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

/// Sets `choice` to the place of `word` among the `words`, unless it is empty.
template <class Choice>
void choose(Choice& choice, const std::string& word, std::string_view flag,
            std::vector<std::string> words) {
  const auto found = std::find(words.begin(), words.end(), word);
  if (found != words.end()) choice = static_cast<Choice>(found - words.begin());
  if (found != words.end() || word.empty()) return;
  fail<UsageError>("{} takes {} or {}, not '{}'{}", flag,
                   join(std::vector(words.begin(), words.end() - 1), ", "), words.back(), word,
                   suggestion(word, words));
}

data::Preprocessing presetNamed(const std::string& name) {
  enum { ImageNet, Yolo, None } chosen = None;
  choose(chosen, name, "--preprocess", {"imagenet", "yolo"});
  if (chosen == ImageNet)
    return {.mean = {0.485, 0.456, 0.406},
            .deviation = {0.229, 0.224, 0.225},
            .cropFraction = 224.0 / 256};
  if (chosen == Yolo)
    return {.resize = data::Preprocessing::Pad, .interpolation = kernels::Resample::OpenCv};
  return {};
}

/// NaN unless it is one. It may have the brackets of a list that was pasted from Python.
double numberOf(std::string word) {
  std::ranges::replace_if(
      word, [](char c) { return std::string_view("[]()").find(c) != std::string::npos; }, ' ');
  std::istringstream text(word);
  double number = 0;
  return text >> number && (text >> std::ws).eof() ? number : NAN;
}

std::vector<double> numbers(const std::string& text, char separator, std::string_view flag) {
  std::vector<double> list;
  std::istringstream words(text);
  for (std::string word; std::getline(words, word, separator);) {
    if (std::isnan(list.emplace_back(numberOf(word))))
      fail<UsageError>("{} takes numbers with '{}' between them, not '{}'", flag, separator, text);
  }
  return list;
}

}  // namespace

std::span<const ImageSettings::Word> ImageSettings::words() {
  using Own = ImageSettings;
  static const std::vector<Word> table{
      {"preprocess", &Own::preset, "NAME",
       "imagenet, as torchvision; or yolo. The flags below override it"},
      {"mean", &Own::mean, "A,B,C", "One number, or one for each channel; by default 0"},
      {"std", &Own::deviation, "A,B,C", "The same; by default 1"},
      {"pixel-range", &Own::range, "255", "For a model that takes 0 to 255: do not divide"},
      {"resize", &Own::resize, "HOW", "crop, the default; pad, on grey; or stretch"},
      {"crop-fraction", &Own::cropFraction, "F",
       "The share of the short side that crop keeps; by default 1"},
      {"interpolation", &Own::interpolation, "HOW",
       "bilinear, the default, or bicubic, as Pillow's; or opencv"},
      {"image-size", &Own::size, "HxW", "For a model that takes any size"}};
  return table;
}

data::Preprocessing ImageSettings::read() const {
  data::Preprocessing steps = presetNamed(preset);
  steps.normalizationIsPreset = steps.normalizes() && mean.empty() && deviation.empty();
  if (!mean.empty()) steps.mean = numbers(mean, ',', "--mean");
  if (!deviation.empty()) steps.deviation = numbers(deviation, ',', "--std");
  if (!range.empty()) steps.range = numberOf(range);
  if (steps.range != 1 && steps.range != UINT8_MAX)
    fail<UsageError>("--pixel-range takes 1 or 255, not {}", range);
  steps.bgr = bgr;
  choose(steps.resize, resize, "--resize", {"crop", "pad", "stretch"});
  choose(steps.interpolation, interpolation, "--interpolation", {"bilinear", "bicubic", "opencv"});
  if (!cropFraction.empty()) {
    constexpr double kLeastFraction = 0.01;
    steps.cropFraction = numberOf(cropFraction);
    if (!(steps.cropFraction >= kLeastFraction && steps.cropFraction <= 1))
      fail<UsageError>("--crop-fraction takes a share from {} to 1, such as 0.875", kLeastFraction);
    if (steps.resize != data::Preprocessing::Crop)
      throw UsageError("--crop-fraction needs --resize crop");
  }
  if (std::any_of(steps.deviation.begin(), steps.deviation.end(), [](double d) { return d <= 0; }))
    throw UsageError("--std takes positive numbers");
  constexpr double kLongestSide = 10'000;
  for (const double side : numbers(size, 'x', "--image-size"))
    steps.size.push_back(
        side == std::clamp(std::floor(side), 1.0, kLongestSide) ? std::llround(side) : 0);
  if (steps.size.size() == 1) steps.size.push_back(steps.size[0]);
  if (steps.size.size() > 2 || std::count(steps.size.begin(), steps.size.end(), 0) > 0)
    fail<UsageError>("--image-size takes a height and a width, as in 480x640, not '{}'", size);
  return steps;
}

Task parseTask(const std::string& name) {
  const auto found = std::ranges::find(kTasks, name, &TaskNames::task);
  if (found == kTasks.end())
    fail<UsageError>("--task takes classify, detect or segment, not '{}'", name);
  return static_cast<Task>(found - kTasks.begin());
}

passes::Camera parseCamera(const std::string& size, const std::string& format) {
  constexpr int64_t kLongestSide = 8192;
  const size_t cross = std::min(size.find('x'), size.size());
  const auto width = fixedSize(size.substr(0, cross));
  const auto height = fixedSize(size.substr(std::min(cross + 1, size.size())));
  if (!width || !height || std::max(*width, *height) > kLongestSide)
    fail<UsageError>("--camera takes a width and a height up to {}, as in 640x480, not '{}'",
                     kLongestSide, size);
  const std::vector<std::string>& names = ops::frameFormatNames();
  const auto found = std::ranges::find(names, format);
  if (found == names.end())
    fail<UsageError>("--camera-format takes rgb, bgr or yuyv, not '{}'", format);
  return {*width, *height, static_cast<kernels::Frame::Format>(found - names.begin())};
}

void checkBoxLimits(const BoxLimits& limits) {
  if (!(limits.confidence >= 0 && limits.confidence < 1))
    throw UsageError("--confidence takes a number from 0 to below 1");
  if (!(limits.iou >= 0 && limits.iou <= 1)) throw UsageError("--iou takes a number from 0 to 1");
  if (limits.most < 1 || limits.most > ops::kMostBoxes)
    fail<UsageError>("--max-boxes takes a number from 1 to {}", withCommas(ops::kMostBoxes));
}

void checkThreads(int threads) {
  constexpr int kMostThreads = 256;
  if (threads < 1 || threads > kMostThreads)
    fail<UsageError>("--threads takes a number from 1 to {}", kMostThreads);
}

}  // namespace ceras
