#include "emit/cpp/spelling.hpp"

#include <cmath>

#include "ir/dtype.hpp"
#include "support/text.hpp"

namespace ceras::cpp {
namespace {

template <class T>
std::string spellReal(T value, std::string_view type, std::string_view suffix) {
  const std::string limits = fmt::format("std::numeric_limits<{}>::", type);
  if (std::isnan(value)) return limits + "quiet_NaN()";
  if (std::isinf(value)) return (value < 0 ? "-" : "") + limits + "infinity()";
  const std::string digits = fmt::format("{}", value);
  const bool whole = digits.find_first_of(".e") == std::string::npos;
  return whole && std::abs(value) < 1e6 ? digits : digits + (whole ? ".0" : "") + suffix.data();
}

}  // namespace

std::string literalOf(std::string_view text) {
  // Letters of other scripts stay readable. Controls, line separators and the marks that reorder
  // text all begin with one of these two bytes.
  const bool plain = isUtf8(text) && text.find_first_of("\xC2\xE2") == std::string::npos;
  std::string literal = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\' || c == '?') literal += '\\';  // "??/" is a trigraph.
    const bool shown = byte >= 0x80 ? plain : byte >= ' ' && byte != 0x7F;
    literal += shown ? std::string(1, c) : fmt::format("\\{:03o}", byte);
  }
  return literal + '"';
}

std::string numberOf(double value) { return spellReal(value, "double", ""); }
std::string floatOf(float value) { return spellReal(value, "float", "F"); }

std::string typeOf(DType dtype) {
  if (!isNumeric(dtype)) fail<Unsupported>("there is no kernel for {}", nameOf(dtype));
  std::string name = nameOf(dtype);
  const bool twoCapitals = name[0] == 'u' || dtype == DType::BFloat16;
  for (int i = 0; i <= (twoCapitals ? 1 : 0); ++i) name[i] = static_cast<char>(name[i] - 'a' + 'A');
  return "Type::" + name;
}

std::string elementOf(DType dtype) {
  if (dtype == DType::Float32) return "float";
  if (dtype == DType::Float64) return "double";
  if (dtype == DType::Bool) return "bool";
  return isFloat(dtype) ? "uint16_t" : nameOf(dtype) + "_t";
}

std::string layoutOf(const plan::Array& x) {
  return fmt::format("{{{}, {{{}}}, {}}}", typeOf(x.dtype()), join(x.shape, ", "),
                     byteSize(x.dtype(), x.size()));
}

std::string Identifiers::make(std::string_view prefix, std::string_view name) {
  const std::string stem = fmt::format("{}_{}", prefix, wordOf(name));
  std::string identifier = stem;
  for (int copy = 2; !taken_.insert(identifier).second; ++copy)
    identifier = fmt::format("{}_{}", stem, copy);
  return identifier;
}

void checkFunctionName(const std::string& name) {
  constexpr std::string_view kReserved =
      " alignas alignof and and_eq asm assert auto bitand bitor bool break case catch ceras char"
      " class compl concept const const_cast consteval constexpr constinit continue decltype"
      " default delete do double dynamic_cast else enum errno explicit export extern false float"
      " for friend goto if inline int linux long main mutable namespace new noexcept not not_eq"
      " nullptr operator or or_eq private protected public register reinterpret_cast requires"
      " return short signed sizeof static static_assert static_cast std struct switch template this"
      " thread_local throw true try typedef typeid typename union unix unsigned using virtual void"
      " volatile while xor xor_eq EOF FILE NULL ";
  const auto isLetter = [](char c) { return c == '_' || ((c | ' ') >= 'a' && (c | ' ') <= 'z'); };
  bool valid = isLetter(name.at(0)) && !name.ends_with("_t") &&
               kReserved.find(" " + name + " ") == std::string::npos;
  for (const char c : name) valid = valid && (isLetter(c) || (c >= '0' && c <= '9'));
  if (!valid) fail("the target's call '{}' cannot be the name of a C++ function", name);
}

}  // namespace ceras::cpp
