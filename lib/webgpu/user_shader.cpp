// The binding convention of users' shaders.
#include <algorithm>

#include "ir/model.hpp"
#include "support/checked.hpp"
#include "support/text.hpp"
#include "webgpu/dispatch.hpp"

namespace ceras::webgpu {
namespace {

using Tokens = std::vector<std::string_view>;

/// Words and single marks, without comments. WGSL's block comments nest.
Tokens tokensOf(std::string_view source) {
  const auto inWord = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; };
  Tokens tokens;
  for (int comments = 0; !source.empty();) {
    size_t length = 1;
    if (source.starts_with("/*") || (comments > 0 && source.starts_with("*/"))) {
      comments += source[0] == '/' ? 1 : -1;
      length = 2;
    } else if (comments == 0 && source.starts_with("//")) {
      length = std::min(source.find('\n'), source.size());
    } else if (comments == 0 && std::isspace(static_cast<unsigned char>(source[0])) == 0) {
      while (inWord(source[0]) && length < source.size() && inWord(source[length])) ++length;
      tokens.push_back(source.substr(0, length));
    }
    source.remove_prefix(length);
  }
  return tokens;
}

/// A literal, or the name of a constant that is one. 0 for anything else.
int64_t sizeAt(const Tokens& tokens, size_t at) {
  std::string_view text = tokens[at];
  for (size_t i = 0; i + 1 < tokens.size(); ++i) {
    if ((tokens[i] != "const" && tokens[i] != "override") || tokens[i + 1] != tokens[at]) continue;
    const auto end = std::find(tokens.begin() + static_cast<ptrdiff_t>(i), tokens.end(), ";");
    if (*(end - 2) == "=") text = *(end - 1);
    break;
  }
  if (text.ends_with('u') || text.ends_with('i')) text.remove_suffix(1);
  return fixedSize(text).value_or(0);
}

/// That of `main`. WebGPU has no way to ask for it. Empty if it cannot be made out.
Ints workgroupSize(const Tokens& tokens) {
  const std::array<std::string_view, 2> entry{"fn", "main"};
  const auto main = std::search(tokens.begin(), tokens.end(), entry.begin(), entry.end());
  const auto attribute =
      std::find(std::make_reverse_iterator(main), tokens.rend(), "workgroup_size");
  if (main == tokens.end() || attribute == tokens.rend()) return {};
  Ints size;
  for (size_t at = tokens.rend() - attribute + 1; at + 1 < tokens.size() && tokens[at] != ")";
       at += 2) {
    size.push_back(sizeAt(tokens, at));
    if (size.back() < 1 || (tokens[at + 1] != "," && tokens[at + 1] != ")")) return {};
    if (tokens[at + 1] == ")") break;
  }
  if (!size.empty()) size.resize(3, 1);
  return size;
}

/// Throws Error if the shader would read or write the bits of floats as integers, or the reverse.
void checkElements(const Tokens& tokens, size_t binding, DType dtype, const std::string& name) {
  const std::string number = std::to_string(binding);
  const std::array<std::string_view, 4> attribute{"binding", "(", number, ")"};
  const auto first = std::search(tokens.begin(), tokens.end(), attribute.begin(), attribute.end());
  const auto last = std::find(first, tokens.end(), ";");
  const auto has = [&](std::string_view type) { return std::find(first, last, type) != last; };
  const bool integers = has("i32") || has("u32") || has("vec4i") || has("vec4u");
  if (first != last && integers == isFloat(dtype))
    fail("{}: binding {} holds {}, so it must be an array<{}>", name, binding, nameOf(dtype),
         scalarOf(dtype));
}

void addShape(Words& words, const plan::Array& x) {
  std::array<int64_t, 4> dims{1, 1, 1, 1};
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    dims.at(std::max<int64_t>(4 - x.rank() + axis, 0)) *= x.shape[axis];
  words.add({dims[0], dims[1], dims[2], dims[3], x ? x.size() : 0, x.rank(), 0, 0});
}

std::array<uint32_t, 3> groupsOf(const ShaderCall& call, const Tokens& tokens,
                                 const Limits& limits) {
  const Ints size = workgroupSize(tokens);
  const Ints& wanted = call.invocations;
  if (wanted.empty() || wanted.size() > 3 || *std::min_element(wanted.begin(), wanted.end()) < 1)
    fail("its number of invocations cannot be {}", listText(wanted));
  if (size.empty()) return {};
  if (wanted.size() == 1) {
    const int64_t count = ceilDiv(wanted[0], product(size));
    const bool canFold = std::find(tokens.begin(), tokens.end(), "num_workgroups") != tokens.end();
    if (!canFold && count > UINT16_MAX)
      fail(
          "it needs {} workgroups, so they go on in a second dimension; {} must use num_workgroups "
          "to find its index",
          withCommas(static_cast<double>(count)), call.name);
    return foldedGroups(count, canFold ? limits : Limits());
  }
  std::array<uint32_t, 3> groups{1, 1, 1};
  for (size_t axis = 0; axis < wanted.size(); ++axis) {
    if (ceilDiv(wanted[axis], size[axis]) > UINT16_MAX)
      fail("its dispatch {} has more than 65,535 workgroups in one dimension", listText(wanted));
    groups.at(axis) = static_cast<uint32_t>(ceilDiv(wanted[axis], size[axis]));
  }
  return groups;
}

}  // namespace

Dispatch userDispatch(const plan::Step& step, const ShaderCall& call, const Limits& limits) {
  const Tokens tokens = tokensOf(call.source);
  Dispatch dispatch{.label = call.name,
                    .source = call.source,
                    .groups = groupsOf(call, tokens, limits),
                    .isUsers = true};
  for (const plan::Array& x : step.inputs) dispatch.inputs.push_back(x.buffer);
  for (const plan::Array& y : step.outputs) dispatch.outputs.push_back(y.buffer);
  plan::Arrays arrays = step.inputs;
  arrays.insert(arrays.end(), step.outputs.begin(), step.outputs.end());
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i]) checkElements(tokens, i, arrays[i].dtype(), call.name);
    addShape(dispatch.uniform, arrays[i]);
  }
  for (const float parameter : call.parameters) dispatch.uniform.addReal(parameter);
  return dispatch;
}

}  // namespace ceras::webgpu
