#include "data/image_reader.hpp"

#include <filesystem>

#include "support/text.hpp"

namespace ceras::data {
namespace {

std::string keyOf(const std::string& path) {
  return std::filesystem::absolute(path).lexically_normal();
}

}  // namespace

/// Leave to decode one image. Large ones wait, so that memory does not grow with the threads.
class ImageReader::Turn {
 public:
  explicit Turn(ImageReader& reader) : reader_(reader) {
    constexpr size_t kMostBytes = size_t{256} << 20U;
    std::unique_lock lock(reader.mutex_);
    reader.turnEnded_.wait(lock, [&] {
      return reader.decoding_ == 0 || (reader.decoding_ + 1) * reader.largest_ <= kMostBytes;
    });
    ++reader.decoding_;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const std::lock_guard lock(reader_.mutex_);
    --reader_.decoding_;
    reader_.largest_ = std::max(reader_.largest_, bytes);
    reader_.turnEnded_.notify_all();
  }

  size_t bytes = 0;

 private:
  ImageReader& reader_;
};

Tensor ImageReader::decode(const std::string& path) {
  Turn turn(*this);
  const auto file = InputFile::open(path);
  const Tensor image = withContext([&] { return path; }, [&] { return decodeImage(file->text()); });
  turn.bytes = image.bytes().size();
  Tensor pixels =
      withContext([&] { return path; }, [&] { return preprocessing_.resized(image, layout_); });
  const std::lock_guard lock(mutex_);
  windows_[keyOf(path)] = preprocessing_.windowOf(image.shape()[0], image.shape()[1], layout_);
  return pixels;
}

Tensor ImageReader::read(const std::string& path) {
  constexpr size_t kMostBytes = size_t{2} << 30U;
  const std::string key = keyOf(path);
  std::unique_lock lock(mutex_);
  if (const auto kept = kept_.find(key); kept != kept_.end()) {
    Tensor pixels =
        Tensor::allocate(kept->second.dtype, {layout_.height, layout_.width, layout_.channels});
    spool_->readAt(kept->second.offset, {pixels.mutableData<std::byte>(), pixels.bytes().size()});
    return pixels;
  }
  lock.unlock();
  Tensor pixels = decode(path);
  lock.lock();
  if (!spool_) spool_.emplace();
  if (const size_t end = spool_->size(); kept_.size() < mostKept_ && end < kMostBytes) {
    spool_->append(asText(pixels.bytes()));
    kept_[key] = {pixels.dtype(), end};
  }
  return pixels;
}

Window ImageReader::windowOf(const std::string& path) {
  std::unique_lock lock(mutex_);
  if (!windows_.contains(keyOf(path))) {
    lock.unlock();
    decode(path);
    lock.lock();
  }
  return windows_.at(keyOf(path));
}

}  // namespace ceras::data
