// A rule file as a pass: each rule in turn, with its expected count and a word if it does nothing.
#include "rules/rule.hpp"
#include "support/text.hpp"

namespace ceras::rules {
namespace {

std::string nearestMiss(const UserRule& rule, const RuleLog& log) {
  if (log.nearest.progress >= 0)
    return fmt::format("; the nearest miss is at '{}': {}", log.nearestLayer, log.nearest.reason);
  return log.sites.empty() ? fmt::format("; the model has no {}", rule.pattern.value().root().text)
                           : "";
}

}  // namespace

void applyFile(const std::string& pathOrName, Rewriter& rewriter) {
  const RuleFile file = loadRules(pathOrName, rewriter.model());
  std::vector<std::string> idle;
  for (const UserRule& rule : file.rules) {
    const RuleLog log = applyRule(rule, rewriter);
    if (rule.expected && *rule.expected != std::ssize(log.sites)) {
      fail<CheckFailed>("{} expects {} matches, but has {}{}", rule.origin, *rule.expected,
                        log.sites.size(),
                        *rule.expected > std::ssize(log.sites) ? nearestMiss(rule, log) : "");
    }
    if (log.sites.empty() && !rule.expected)
      idle.push_back(fmt::format("{} matches nothing{}", rule.origin, nearestMiss(rule, log)));
  }
  // The rules of one library entry are spellings of one idea, so most have nothing to do.
  if (idle.size() == file.rules.size() || !file.rules[0].isFromLibrary)
    std::ranges::move(idle, std::back_inserter(rewriter.log.warnings));
}

}  // namespace ceras::rules
