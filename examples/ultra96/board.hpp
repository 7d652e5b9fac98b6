// What the driver needs of the board: the engine's registers, and memory that its DMA can reach.
// simulator.hpp and zynq.hpp each have one.
#pragma once

#include <new>

#include "circuit.hpp"

class Board {
 public:
  /// As registers.sv numbers them. Those of a job come first.
  enum Register { kStart = 20, kDone, kCycles, kFailed };

  Board() = default;
  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;
  virtual ~Board() = default;

  virtual void write(int index, uint32_t value) = 0;
  virtual uint32_t read(int index) = 0;
  virtual void flush(ceras::generated::Lines lines) = 0;
  virtual void invalidate(ceras::generated::Lines lines) = 0;

  uint32_t busAddressOf(const void* data) const { return busAddress_ + offsetOf(data); }

  /// For one model, whose memory it keeps for good.
  ceras::generated::ModelOptions options() {
    ceras::generated::ModelOptions options;
    options.user = this;
    options.allocate = [](size_t bytes, void* user) -> void* {
      Board& board = *static_cast<Board*>(user);
      const size_t first = (board.used_ + 63) / 64 * 64;
      if (first + bytes > board.size_) throw std::runtime_error("the DMA buffer is too small");
      board.used_ = first + bytes;
      return board.memory_ + first;
    };
    return options;
  }

  /// The value of kDone once the job that was waited for last is done.
  uint32_t awaited = 0;

 protected:
  void useMemory(std::byte* memory, size_t size, uint32_t busAddress) {
    memory_ = memory;
    size_ = size;
    busAddress_ = busAddress;
  }
  size_t offsetOf(const void* data) const { return static_cast<const std::byte*>(data) - memory_; }

 private:
  std::byte* memory_ = nullptr;
  size_t size_ = 0;
  size_t used_ = 0;
  uint32_t busAddress_ = 0;
};
