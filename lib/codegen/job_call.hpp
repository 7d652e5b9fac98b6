// A job as the C++ that hands it to its driver.
#pragma once

#include "plan/coherence.hpp"

namespace ceras::cpp {

struct JobCall {
  const plan::Step& step;
  const plan::CacheWork& caches;
  size_t index;
  size_t count;
  int64_t after;
  /// The function that computes the same on the CPU, or "nullptr".
  std::string reference;
};

/// A statement, given a State `s` and a Phase `phase`.
std::string statementOf(const JobCall& job,
                        const std::function<std::string(const plan::Array&)>& addressOf);

}  // namespace ceras::cpp
