#pragma once

#include <cstring>
#include <unordered_map>

#include "plan/arena.hpp"
#include "support/checked.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"

namespace ceras::cpp {

/// A binary file of arrays, each on a cache line. Its first eight bytes are a hash of the rest.
class Blob {
 public:
  Blob() = default;
  /// For arrays that need more than a cache line's.
  explicit Blob(int64_t alignment) : alignment_(alignment) {}

  /// Returns the array's offset.
  int64_t add(const Tensor& array) {
    const int64_t offset = ceilDiv(std::ssize(bytes_), alignment_) * alignment_;
    bytes_.resize(offset);
    bytes_ += asText(array.bytes());
    bytes_.resize(plan::wholeCacheLines(std::ssize(bytes_)));
    return offset;
  }
  /// The same, unless it has these bytes already.
  int64_t addOnce(const Tensor& array) {
    const std::string_view text = asText(array.bytes());
    const auto [known, isNew] = offsets_.try_emplace(Hasher().add(text).digest());
    if (isNew || bytes_.compare(known->second, text.size(), text) != 0) known->second = add(array);
    return known->second;
  }
  /// Puts the arrays of `other` after its own. An offset there counts from the offset returned.
  int64_t append(const Blob& other) {
    const int64_t offset = std::ssize(bytes_);
    bytes_ += other.bytes_;
    return offset;
  }
  /// Called after the last add(). Returns the hash.
  uint64_t seal() {
    const uint64_t id = Hasher().add(std::string_view(bytes_).substr(sizeof id)).digest();
    std::memcpy(bytes_.data(), &id, sizeof id);
    return id;
  }
  const std::string& bytes() const { return bytes_; }
  int64_t alignment() const { return alignment_; }

 private:
  int64_t alignment_ = plan::kCacheLine;
  std::string bytes_ = std::string(plan::wholeCacheLines(1), '\0');
  std::unordered_map<uint64_t, int64_t> offsets_;
};

}  // namespace ceras::cpp
