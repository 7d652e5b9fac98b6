// The library's rules that are code, since they follow a unit's limits. All are exact.
#pragma once

#include "rules/rule.hpp"
#include "schedule/cost.hpp"

namespace ceras::fit {

using namespace schedule;
using RuleCode = decltype(rules::UserRule::code);

/// Each gives the ways in which it could suit Conv layers to the unit, which must outlive them.
std::vector<RuleCode> groupedAsDense(const Unit& unit, const Outlook& outlook);
std::vector<RuleCode> groupedAsBlocks(const Unit& unit, const Outlook& outlook);
std::vector<RuleCode> kernelByStacking(const Unit& unit, const Outlook& outlook);
std::vector<RuleCode> kernelAsSum(const Unit& unit, const Outlook& outlook);
std::vector<RuleCode> strideByPhases(const Unit& unit, const Outlook& outlook);
std::vector<RuleCode> strideBySubsampling(const Unit& unit, const Outlook& outlook);
std::vector<RuleCode> splitChannels(const Unit& unit, const Outlook& outlook);

inline constexpr const char* kPadChannels = "pad-channels";
/// Gives the layers that `outlook` has as padded the channels that their units need, and carries
/// those through the layers between. Returns how many Conv and Gemm layers it changed.
size_t padChannels(Rewriter& rewriter, const Target& target, const Outlook& outlook);

/// A tensor of this shape that is 0, except that element [r, c] of the matrix `source` is at
/// rows[r] + columns[c] if neither is negative.
Tensor scattered(const Tensor& source, const Ints& shape, const Ints& rows, const Ints& columns,
                 bool sketch = false);

}  // namespace ceras::fit
