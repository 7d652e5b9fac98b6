// Image files as pixels of a model's size. A job goes over its data several times, and decoding a
// photograph can take longer than running the model on it.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "data/preprocessing.hpp"
#include "support/spool.hpp"

namespace ceras::data {

/// Any thread may read.
class ImageReader {
 public:
  /// It keeps the first `mostKept` images in a temporary file, as long as they take under 2 GiB.
  ImageReader(Preprocessing preprocessing, ImageLayout layout, size_t mostKept)
      : preprocessing_(std::move(preprocessing)), layout_(layout), mostKept_(mostKept) {}

  /// What Preprocessing::resized() makes of the file. Errors name it.
  Tensor read(const std::string& path);
  Window windowOf(const std::string& path);

 private:
  struct Kept {
    DType dtype;
    size_t offset;
  };
  class Turn;

  Tensor decode(const std::string& path);

  Preprocessing preprocessing_;
  ImageLayout layout_;
  size_t mostKept_;
  std::mutex mutex_;
  std::optional<Spool> spool_;
  std::map<std::string, Kept> kept_;
  std::map<std::string, Window> windows_;
  /// How many threads are decoding, and the bytes of the largest image so far.
  size_t decoding_ = 0;
  size_t largest_ = 0;
  std::condition_variable turnEnded_;
};

}  // namespace ceras::data
