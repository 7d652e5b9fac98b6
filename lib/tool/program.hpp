// What the programs share: exit codes, and how errors reach the user.
#pragma once

#include <functional>
#include <string>

#include "support/text.hpp"

namespace ceras {

enum ExitCode { kDone = 0, kBadInput = 1, kBadUsage = 2, kCheckFailed = 3, kTargetMissed = 4 };

/// To standard error, with very long lines abridged.
void say(const std::string& text);
/// To standard output. Throws Error if that fails.
void answer(const std::string& text);
/// Prints the message as an error of `program`, and returns `code`.
int complain(std::string_view program, ExitCode code, std::string_view message);
/// Returns what `body` returns, or complains of what it throws. A signal that ends it leaves no
/// temporary files.
int runProgram(std::string_view program, const std::function<int()>& body);

}  // namespace ceras
