#include "codegen/spelling.hpp"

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

std::string layoutOf(const plan::Array& x, bool channelsLast, bool hasGaps) {
  channelsLast = channelsLast && x.rank() == 4;
  return fmt::format("{{{}, {{{}}}, {}{}}}", typeOf(x.dtype()), join(x.shape, ", "),
                     byteSize(x.dtype(), x.size()),
                     hasGaps ? fmt::format(", {}, {{{}}}", channelsLast, join(x.strides, ", "))
                     : channelsLast ? ", true"
                                    : "");
}

std::string Identifiers::make(std::string_view prefix, std::string_view name) {
  const std::string stem = fmt::format("{}_{}", prefix, wordOf(name));
  std::string identifier = stem;
  for (int copy = 2; !taken_.insert(identifier).second; ++copy)
    identifier = fmt::format("{}_{}", stem, copy);
  return identifier;
}

void checkGlobalName(const std::string& name, std::string_view source, std::string_view kind) {
  constexpr size_t kLongest = 200;  // It also names a file.
  constexpr std::string_view kKeywords =
      " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await"
      " co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
      " decltype default defined delete do double dynamic_cast else enum explicit export extern"
      " false float for friend goto if inline int long mutable namespace new noexcept not not_eq"
      " nullptr operator or or_eq private protected public register reinterpret_cast requires"
      " return short signed sizeof static static_assert static_cast struct switch template this"
      " thread_local throw true try typedef typeid typename typeof union unsigned using virtual"
      " void volatile while xor xor_eq ";
  // What is global in the generated code and its standard headers, and is no function. A driver
  // overloads a function of its name, and undefines a macro, unless its author may need that.
  constexpr std::string_view kGlobals =
      " EOF FILE NULL _pthread_cleanup_buffer assert ceras daylight drand48_data environ errno"
      " fd_mask fd_set getdate_err itimerspec lconv linux main obstack optarg opterr optind optopt"
      " program_invocation_name program_invocation_short_name random_data sched_param sigevent"
      " signgam std stderr stdin stdout timespec timeval timex timezone tm tzname u_char u_int"
      " u_long u_short uint ulong unix ushort va_list ";
  const auto isLetter = [](char c) { return c == '_' || ((c | ' ') >= 'a' && (c | ' ') <= 'z'); };
  bool valid = isLetter(name.at(0)) && name.size() <= kLongest;
  for (const char c : name) valid = valid && (isLetter(c) || (c >= '0' && c <= '9'));
  if (!valid) fail("{} '{}' cannot be the name of a C++ {}", source, name, kind);

  const auto isIn = [&](std::string_view list) {
    return list.find(" " + name + " ") != std::string::npos;
  };
  const bool reserved = name[0] == '_' && (name[1] == '_' || (name[1] >= 'A' && name[1] <= 'Z'));
  if (reserved || name.ends_with("_t") || name.starts_with("PTHREAD_") || isIn(kKeywords) ||
      isIn(kGlobals)) {
    fail("{} '{}' cannot be the name of a C++ {}: the language or its library has taken it", source,
         name, kind);
  }
}

}  // namespace ceras::cpp
