#pragma once

#include <cstring>

#include "plan/arena.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"

namespace ceras::cpp {

/// A binary file of arrays, each on a cache line. Its first eight bytes are a hash of the rest.
class Blob {
 public:
  /// Returns the array's offset.
  int64_t add(const Tensor& array) {
    const int64_t offset = std::ssize(bytes_);
    bytes_ += asText(array.bytes());
    bytes_.resize(plan::wholeCacheLines(std::ssize(bytes_)));
    return offset;
  }
  /// Called after the last add(). Returns the hash.
  uint64_t seal() {
    const uint64_t id = Hasher().add(std::string_view(bytes_).substr(sizeof id)).digest();
    std::memcpy(bytes_.data(), &id, sizeof id);
    return id;
  }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_ = std::string(plan::wholeCacheLines(1), '\0');
};

}  // namespace ceras::cpp
