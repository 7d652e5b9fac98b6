#include <algorithm>

#include <webp/demux.h>

#include "data/decoders/decoders.hpp"
#include "support/text.hpp"

namespace ceras::data {
namespace {

std::string chunkOf(const WebPDemuxer* file, const char* name) {
  WebPChunkIterator found;
  if (WebPDemuxGetChunk(file, name, 1, &found) == 0) return {};
  std::string bytes(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  return bytes;
}

}  // namespace

// The decoder of animations reads a still image as one frame.
StoredImage decodeWebp(std::string_view bytes) {
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> file(WebPDemux(&data),
                                                                  WebPDemuxDelete);
  if (!file) fail("the WebP file is damaged or cut short");
  StoredImage image{allocateImage(DType::UInt8, WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_WIDTH),
                                  WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_HEIGHT)),
                    chunkOf(file.get(), "EXIF"), chunkOf(file.get(), "XMP ")};
  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  uint8_t* rgba = nullptr;
  int time = 0;
  if (!decoder || WebPAnimDecoderGetNext(decoder.get(), &rgba, &time) == 0)
    fail("the WebP file is damaged");
  for (int64_t i = 0; i < image.pixels.size() / kColours; ++i)
    std::copy_n(rgba + 4 * i, kColours, image.pixels.mutableData<uint8_t>() + kColours * i);
  return image;
}

}  // namespace ceras::data
