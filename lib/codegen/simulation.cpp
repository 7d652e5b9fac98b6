// Compares what a simulator wrote with the test vectors, and guesses at the cause of a difference.
#include <algorithm>
#include <charconv>
#include <sstream>
#include <utility>

#include "codegen/vectors.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "ops/integer.hpp"
#include "support/saved_text.hpp"

namespace ceras::vectors {
namespace {

/// Verilog's two kinds. The lines keep their numbers.
std::string withoutComments(std::string text) {
  for (size_t at = 0; (at = text.find('/', at)) != std::string::npos; ++at) {
    const bool isBlock = text.compare(at, 2, "/*") == 0;
    if (!isBlock && text.compare(at, 2, "//") != 0) continue;
    const size_t close = text.find(isBlock ? "*/" : "\n", at + 2);
    if (isBlock && close == std::string::npos) fail("a comment that begins with '/*' does not end");
    const size_t end = isBlock ? close + 2 : std::min(close, text.size());
    for (char& c : std::span(text).subspan(at, end - at)) c = c == '\n' ? c : ' ';
  }
  return text;
}

/// For an element that the file leaves out, or has as x or z.
constexpr int64_t kUndefined = INT64_MIN;

/// The value in `bits` bits of a word, from bit `first` on.
int64_t fieldOf(std::string_view digits, int64_t first, int64_t bits) {
  uint64_t value = 0;
  for (int64_t bit = 0; bit < bits && (first + bit) / 4 < std::ssize(digits); ++bit) {
    const char* digit = &digits[digits.size() - 1 - (first + bit) / 4];
    unsigned nibble = 0;
    if (std::from_chars(digit, digit + 1, nibble, 16).ec != std::errc()) return kUndefined;
    value |= uint64_t{nibble >> (first + bit) % 4 & 1U} << bit;
  }
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

/// As $writememh writes them. A memory may be larger than its tensor.
Ints readWords(const std::string& text, const Vector& vector, int64_t perWord) {
  Ints values(vector.values.size(), kUndefined);
  std::istringstream lines(withoutComments(text));
  uint64_t address = 0;
  size_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    std::istringstream words(line);
    for (std::string word; words >> word;) {
      std::erase(word, '_');
      const bool jumps = word.starts_with('@');
      if (word.find_first_not_of("0123456789abcdefABCDEFxXzZ", jumps ? 1 : 0) !=
              std::string::npos ||
          (word.starts_with("0x") && std::ssize(word) > ceilDiv(vector.bits * perWord, 4)))
        fail("line {} has '{}', which is not a word for $readmemh", number, word);
      if (jumps) {
        std::from_chars(word.data() + 1, word.data() + word.size(), address, 16);
        continue;
      }
      for (int64_t i = 0; i < perWord && address < values.size(); ++i) {
        if (const uint64_t at = address * perWord + i; at < values.size())
          values[at] = fieldOf(word, i * vector.bits, vector.bits);
      }
      ++address;
    }
  }
  return values;
}

std::string layoutMistake(const Vector& vector, const Ints& got, int64_t perWord) {
  const Tensor right = vector.inFileOrder();
  const Ints want = right.values<int64_t>();
  if (vector.channelsLast && vector.values.values<int64_t>() == got)
    return "the right values with the channels first, where the file has them last";
  if (right.rank() > 2 && !vector.channelsLast) {
    if (ops::transposed(right, plan::channelsLast(right.rank())).values<int64_t>() == got)
      return "the right values with the channels last, where the file has them first";
  }
  Ints reversed = want;
  for (int64_t at = 0; at + perWord <= std::ssize(want); at += perWord)
    std::reverse(reversed.begin() + at, reversed.begin() + at + perWord);
  const int64_t whole = std::ssize(want) / perWord * perWord;
  if (whole > 0 && perWord > 1 && std::equal(got.begin(), got.begin() + whole, reversed.begin()))
    return "the right values, with each word's first in its highest bits and not its lowest";
  constexpr int64_t kLongestDelay = 8;
  for (int64_t delay = 1; delay <= kLongestDelay * perWord && 4 * delay < std::ssize(want);
       ++delay) {
    if (std::equal(got.begin() + delay, got.end(), want.begin()))
      return fmt::format("the right values, {} late", counted(delay, "place"));
    if (std::equal(want.begin() + delay, want.end(), got.begin()))
      return fmt::format("the right values, {} early", counted(delay, "place"));
  }
  const auto sorted = [](Ints values) {
    std::sort(values.begin(), values.end());
    return values;
  };
  return sorted(want) == sorted(got) ? "the right values in another order" : "";
}

std::string roundingMistake(const Inference::Layer& layer, Vector vector, const Ints& want,
                            const Ints& got) {
  Attrs attrs = layer.node->attrs();
  if (!attrs.has("rounding")) return {};
  OpCall call{attrs};
  for (const Tensor& x : layer.operands) call.operands.push_back({true, x.type(), x});
  for (const std::string& mode : ops::roundingNames()) {
    attrs.set("rounding", mode);
    vector.values = runCall(*layer.node->op(), call)[0];
    if (vector.inFileOrder().values<int64_t>() == got)
      return fmt::format("a rounding mistake: the values are those of {}, and the model has {}",
                         mode, layer.node->attrs().text("rounding"));
  }
  const auto everywhere = [&](const auto& holds) {
    return std::equal(want.begin(), want.end(), got.begin(), holds);
  };
  if (everywhere([](int64_t a, int64_t b) { return b >= a - 1 && b <= a + 1; }))
    return "a rounding mistake: no value is off by more than 1";
  const bool atBounds = everywhere([&](int64_t a, int64_t b) {
    return a == b || a == attrs.integer("min") || a == attrs.integer("max");
  });
  return atBounds ? "a missing clamp: only values that should be min or max differ" : "";
}

std::string describeDifference(const Inference::Layer& layer, const Vector& vector, bool isOutput,
                               const Ints& got, int64_t perWord) {
  const Ints want = vector.inFileOrder().values<int64_t>();
  const int64_t first = std::mismatch(want.begin(), want.end(), got.begin()).first - want.begin();
  if (first == std::ssize(want)) return {};
  Ints position = vector.inFileOrder().shape();
  int64_t rest = first;
  for (auto axis = position.rbegin(); axis != position.rend(); ++axis)
    *axis = std::exchange(rest, rest / *axis) % *axis;
  if (vector.channelsLast) std::rotate(position.begin() + 1, position.end() - 1, position.end());
  size_t wrong = 0;
  for (size_t i = 0; i < want.size(); ++i) wrong += want[i] != got[i] ? 1 : 0;
  std::string cause = layoutMistake(vector, got, perWord);
  if (!cause.empty()) cause = "a layout mistake: " + cause;
  if (cause.empty() && isOutput) cause = roundingMistake(layer, vector, want, got);
  return fmt::format(
      "layer '{}' differs first, in its {} ({}.hex): element {} at {} should be {}, and is {}; {} "
      "of {} differ{}",
      layer.node->name(), isOutput ? "output" : "accumulator", vector.stem, first,
      listText(position), want[first],
      got[first] == kUndefined ? "missing or undefined" : std::to_string(got[first]),
      withCommas(static_cast<double>(wrong)), withCommas(static_cast<double>(want.size())),
      cause.empty() ? "" : ". It looks like " + cause);
}

}  // namespace

Comparison compare(const Inference& inference, const std::string& folder, int64_t valuesPerWord) {
  Comparison comparison;
  std::vector<Inference::Layer> layers = inference.layers;
  for (const Inference::UnitCall& job : inference.jobs)
    layers.insert(layers.end(), job.layers.begin(), job.layers.end());
  for (const Inference::Layer& layer : layers) {
    for (const size_t index : layer.results) {
      const Vector& vector = inference.vectors[index];
      const auto path = [&] { return folder + "/" + vector.stem + ".hex"; };
      if (!fileExists(path())) continue;
      const auto file = InputFile::open(path());
      const Ints got =
          withContext(path, [&] { return readWords(utf8Of(file->text()), vector, valuesPerWord); });
      const bool isOutput = !ops::hasAccumulator(*layer.node) || index == layer.results.back();
      ++comparison.files;
      comparison.difference = describeDifference(layer, vector, isOutput, got, valuesPerWord);
      if (!comparison.difference.empty()) return comparison;
    }
  }
  if (comparison.files == 0) {
    fail("'{}' has no file that is named as a layer's output or accumulator, such as {}.hex",
         folder, inference.vectors[inference.layers.at(0).results.back()].stem);
  }
  return comparison;
}

}  // namespace ceras::vectors
