// The two ends of a detector: a camera's frame, and boxes.
#pragma once

#include "resample.hpp"

namespace ceras::kernels {

/// From x[batch, rows, columns, 3 or 2] to y[batch, height, width, channels], which is RGB or grey.
/// All are bytes. What the resampled image leaves free is kPaddingGrey.
struct Frame {
  enum Format { Rgb, Bgr, Yuyv };

  /// ITU-R 601 with Y from 16 to 235: what Y - 16, U - 128 and V - 128 add to red, green and blue.
  static constexpr std::array<std::array<double, 3>, 3> kFromYuv{
      {{1.164, 1.164, 1.164}, {0, -0.391, 2.018}, {1.596, -0.813, 0}}};

  Format format;
  int64_t batch;
  int64_t height;
  int64_t width;
  Resample resample;
};
void frame(Context& context, const Frame& work, const void* x, void* y);
size_t scratchBytes(const Frame& work);

/// Decodes the cells of a YOLO head whose best class passes the confidence, and keeps those that no
/// better one of their class overlaps by more than `iou`. The float32 y[batch, most, 6] has left,
/// top, right, bottom, confidence and class, best first, and then zeros.
struct Boxes {
  static constexpr int kMostLevels = 6;
  static constexpr int kMostAnchors = 6;
  static constexpr int kRow = 6;

  /// [batch, channel, row, column] of float32, int8 or int16, which stand for scale * (x - zero).
  struct Map {
    Type type;
    float scale;
    int64_t zero;
    std::array<int64_t, 4> steps;
  };
  struct Level {
    int64_t height;
    int64_t width;
    float stride;
    /// The width and the height of each.
    std::array<float, size_t{2} * kMostAnchors> anchors;
    Map places;
    Map scores;
  };
  /// A coordinate becomes scale * x + shift, and stays from 0 to `limit` unless that is 0.
  struct Mapping {
    float scale;
    float shift;
    float limit;
  };

  int64_t batch;
  int64_t classes;
  /// With anchors, a level's two maps are one array, which has 5 + classes channels for each.
  /// Without, the first has so many `bins` for each of the four distances from the cell.
  int64_t anchors;
  int64_t bins;
  int64_t levelCount;
  std::array<Level, kMostLevels> levels;
  float confidence;
  float iou;
  int64_t most;
  /// For x and for y.
  std::array<Mapping, 2> mappings;
};
void findBoxes(Context& context, const Boxes& work, const void* const* maps, void* y);
size_t scratchBytes(const Boxes& work);

/// The arrays of all levels, and then y.
template <class... T>
void boxes(Context& context, const Boxes& work, T*... arrays) {
  const std::array<const void*, sizeof...(T)> all{arrays...};
  findBoxes(context, work, all.data(), const_cast<void*>(all.back()));
}

}  // namespace ceras::kernels
