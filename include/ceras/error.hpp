#pragma once

#include <stdexcept>

namespace ceras {

/// Bad input or failed I/O. The message is written for the user.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The input is valid, but there is no kernel for it. A check reports this as a gap.
class Unsupported : public Error {
 public:
  using Error::Error;
};

}  // namespace ceras
