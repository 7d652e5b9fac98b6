// Other programs. No shell is involved.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace ceras {

/// What the program prints when it reads `input`; nothing if it is not on the PATH. Throws Error if
/// it fails or runs out of time.
std::optional<std::string> filterThrough(std::vector<std::string> command, std::string_view input,
                                         std::chrono::seconds patience);

/// Does work that may crash or hang on bad input in a child process, and then returns nothing.
/// Passes an Error on. The work must not need a lock that another thread may hold.
std::optional<std::string> inIsolation(const std::function<std::string()>& work,
                                       std::chrono::seconds patience);

/// As a POSIX shell takes it.
std::string shellCommand(const std::vector<std::string>& words);

/// Starts the program and does not wait for it. False if it is not on the PATH.
bool launch(std::vector<std::string> command);

}  // namespace ceras
