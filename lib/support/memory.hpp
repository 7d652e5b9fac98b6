// Running out of memory, with a word on what needed it.
#pragma once

#include <new>
#include <string>

namespace ceras {

/// Not an Error, so that nothing takes it for a property of the input.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(std::string purpose) : purpose_(std::move(purpose)) {}
  /// Such as "'y' of layer 'conv': float32[1,64,512,512]".
  const char* what() const noexcept override { return purpose_.c_str(); }

 private:
  std::string purpose_;
};

/// Runs `action`. If memory runs out, it was for `purpose()`.
template <class Purpose, class Action>
auto allocating(const Purpose& purpose, const Action& action) {
  try {
    return action();
  } catch (const OutOfMemory& inner) {
    throw OutOfMemory(purpose() + ": " + inner.what());
  } catch (const std::bad_alloc&) {
    throw OutOfMemory(purpose());
  }
}

}  // namespace ceras
