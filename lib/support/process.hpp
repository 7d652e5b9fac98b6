// Other programs. No shell is involved.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace ceras {

/// What the program prints when it reads `input`; nothing if it is not on the PATH. Throws Error if
/// it fails or runs out of time.
std::optional<std::string> filterThrough(const std::vector<std::string>& command,
                                         std::string_view input, std::chrono::seconds patience);

/// Starts the program and does not wait for it. False if it is not on the PATH.
bool launch(const std::vector<std::string>& command);

}  // namespace ceras
