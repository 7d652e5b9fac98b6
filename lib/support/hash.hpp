#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

struct XXH3_state_s;

namespace ceras {

/// XXH3's 64 bits. They tell files apart; they do not resist forgery.
class Hasher {
 public:
  Hasher();
  Hasher& add(std::string_view bytes);
  uint64_t digest() const;

 private:
  std::shared_ptr<XXH3_state_s> state_;
};

}  // namespace ceras
