#include "support/hash.hpp"

#include <new>

#include <xxhash.h>

namespace ceras {

Hasher::Hasher() : state_(XXH3_createState(), XXH3_freeState) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(state_.get());
}

Hasher& Hasher::add(std::string_view bytes) {
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

uint64_t Hasher::digest() const { return XXH3_64bits_digest(state_.get()); }

}  // namespace ceras
