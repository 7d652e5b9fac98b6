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
std::optional<std::string> filterThrough(const std::vector<std::string>& command,
                                         std::string_view input, std::chrono::seconds patience);

/// Runs `work` in a child process, for code that may crash or hang on bad input. Returns nothing if
/// it does, and passes an Error on. What the child prints is dropped.
std::optional<std::string> runIsolated(const std::function<std::string()>& work,
                                       std::chrono::seconds patience);

/// Starts the program and does not wait for it. False if it is not on the PATH.
bool launch(const std::vector<std::string>& command);

}  // namespace ceras
