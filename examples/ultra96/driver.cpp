// The driver of the engine. A job is an IntConv, perhaps with an IntTable after it. The model's
// `user` is the Board; without one, the CPU stands in.
#include <algorithm>

#include "board.hpp"

namespace {

using ceras::generated::Job;
using ceras::generated::Layout;
using ceras::generated::Lines;
using ceras::generated::Operand;
using ceras::generated::Operation;

constexpr int64_t kWord = 16;

/// The fields of one register, from its highest bits down.
template <class... Fields>
uint32_t packed(int bits, Fields... fields) {
  uint32_t word = 0;
  ((word = word << bits | (static_cast<uint32_t>(fields) & ((1U << bits) - 1))), ...);
  return word;
}

/// The four registers that say where an image lies. Pixels that touch make one run.
std::array<uint32_t, 4> placeOf(const Board& board, const void* data, const Layout& image) {
  const int64_t runs = image.stride(3) == image.dim(1) ? 1 : image.dim(3);
  return {board.busAddressOf(data), static_cast<uint32_t>(image.stride(3)),
          static_cast<uint32_t>(image.stride(2)),
          packed(16, runs, image.dim(3) / runs * image.dim(1) / kWord)};
}

/// As job.svh lays it out.
std::array<uint32_t, Board::kStart> registersOf(const Board& board, const Job& job) {
  const Operation& conv = job.operation();
  const Layout x = conv.operand(0).layout;
  const Layout weights = conv.operand(1).layout;
  const Layout y = job.result().layout;
  const auto from = placeOf(board, conv.operand(0).data, x);
  const auto to = placeOf(board, job.result().data, y);
  const auto at = [&](size_t operand) { return board.busAddressOf(conv.operand(operand).data); };
  const auto number = [&](const char* name, size_t i = 0) {
    return conv.attribute(name).integer(i);
  };
  const bool hasTable = job.operations.size() > 1;
  // The engine has stored every job but the last before it loads one.
  const bool readsPrevious = job.after >= 0 && job.after + 1 == static_cast<int64_t>(job.index);
  // clang-format off
  return {
      from[0], from[1], from[2], from[3], to[0], to[1], to[2], to[3],
      at(1), at(2), at(3), at(4), hasTable ? board.busAddressOf(job.operation(1).operand(1).data) : 0,
      packed(16, x.dim(2), x.dim(3)),
      packed(16, y.dim(2), y.dim(3)),
      packed(16, x.dim(1) / kWord, y.dim(1) / kWord),
      packed(8, number("input_zero_points"), number("zero_point"), number("min"), number("max")),
      packed(4, weights.dim(2), weights.dim(3), number("strides", 0), number("strides", 1),
             number("pads", 0), number("pads", 1), 0, packed(1, readsPrevious, job.keepsWeights, hasTable)),
      packed(16, weights.count() / y.dim(1) / kWord, weights.count() / kWord),
      packed(16, x.count() / kWord, y.count() / kWord)};
  // clang-format on
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): target.json gives these names.
void ultra96_conv_set_up(const Job& job) {
  const Operand shifts = job.operation().operand(4);
  if (shifts.layout.type != ceras::generated::Type::Int32)
    throw std::runtime_error("the engine needs a model that --quantize has made");
  if (*std::min_element(shifts.as<int32_t>(), shifts.as<int32_t>() + shifts.layout.count()) < 0)
    throw std::runtime_error("the engine only shifts to the right");
  if (job.result().layout.dim(0) != 1)
    throw std::runtime_error("the engine takes one image at a time");
  auto* board = static_cast<Board*>(job.user());
  if (!board) return;
  job.forEachArray([&](Lines lines) { board->flush(lines); });
  board->awaited = board->read(Board::kDone);
}

void ultra96_conv(const Job& job) {
  auto* board = static_cast<Board*>(job.user());
  if (!board) return job.runOnCpu();
  job.forEachToFlush([&](Lines lines) { board->flush(lines); });
  int index = 0;
  for (const uint32_t value : registersOf(*board, job)) board->write(index++, value);
  board->write(Board::kStart, 1);
}

void ultra96_conv_wait(const Job& job) {
  auto* board = static_cast<Board*>(job.user());
  if (!board) return;
  while (board->read(Board::kDone) == board->awaited) {
  }
  ++board->awaited;
  if (board->read(Board::kFailed) != 0) throw std::runtime_error("the engine had a bus error");
  job.forEachToInvalidate([&](Lines lines) { board->invalidate(lines); });
}
// NOLINTEND(readability-identifier-naming)
