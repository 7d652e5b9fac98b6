// What a program does when a signal ends it.
#pragma once

#include <string_view>

namespace ceras {

/// While this lives, a signal that ends the process first removes its temporary files, and a crash
/// over an input that has changed becomes an error. A closed pipe or a limit on file sizes fails
/// the write, as a full disk does.
class SignalHandlers {
 public:
  /// `program` must outlive it.
  explicit SignalHandlers(std::string_view program);
  SignalHandlers(const SignalHandlers&) = delete;
  SignalHandlers& operator=(const SignalHandlers&) = delete;
  ~SignalHandlers();
};

}  // namespace ceras
