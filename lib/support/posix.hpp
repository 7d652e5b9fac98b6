// What the code that calls the system shares.
#pragma once

#include <cerrno>
#include <cstring>
#include <utility>

#include <unistd.h>

#include "support/text.hpp"

namespace ceras {

/// Throws Error with the cause that errno holds.
[[noreturn]] inline void failIo(std::string_view verb, const std::string& path) {
  fail("cannot {} '{}': {}", verb, path, std::strerror(errno));
}

struct Descriptor {
  explicit Descriptor(int opened) : number(opened) {}
  Descriptor(Descriptor&& other) noexcept : number(std::exchange(other.number, -1)) {}
  ~Descriptor() {
    if (number >= 0) ::close(number);
  }
  int number;
};

}  // namespace ceras
