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

/// Text-to-text work that may crash or hang on bad input, and so runs in a fresh copy of this
/// program. Define it at namespace scope: in that copy the constructor does the work, and exits.
class IsolatedWork {
 public:
  IsolatedWork(const char* name, std::string (*work)(std::string_view));
  /// Nothing if it crashes or hangs. Passes an Error on.
  std::optional<std::string> operator()(std::string_view input,
                                        std::chrono::seconds patience) const;

 private:
  const char* name_;
};

/// Starts the program and does not wait for it. False if it is not on the PATH.
bool launch(std::vector<std::string> command);

}  // namespace ceras
