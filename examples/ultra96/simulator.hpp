// The board as Verilator simulates it. Time passes only while the driver uses a register, so the
// CPU takes none. The CPU has a copy of the memory, like a cache that never writes back by itself:
// a flush or an invalidation that is missing gives a wrong result.
#pragma once

#include "board.hpp"
#include "memory.hpp"

class Simulator : public Board {
 public:
  Simulator(size_t bytes, bool stalls) : cache_(bytes), memory_(bytes, stalls) {
    useMemory(cache_.data(), bytes, Memory::kAddress);
    pins_.s_axi_bready = pins_.s_axi_rready = 1;
    pins_.reset_n = 0;
    tick(false);
    pins_.reset_n = 1;
  }

  void write(int index, uint32_t value) override {
    pins_.s_axi_awaddr = 4 * index;
    pins_.s_axi_wdata = value;
    pins_.s_axi_awvalid = pins_.s_axi_wvalid = 1;
    tick();  // The registers are always ready, since their answers are taken at once.
    pins_.s_axi_awvalid = pins_.s_axi_wvalid = 0;
  }

  uint32_t read(int index) override {
    pins_.s_axi_araddr = 4 * index;
    pins_.s_axi_arvalid = 1;
    while (pins_.s_axi_rvalid == 0) tick();
    pins_.s_axi_arvalid = 0;
    const uint32_t value = pins_.s_axi_rdata;
    tick();
    return value;
  }

  void flush(ceras::generated::Lines lines) override {
    std::memcpy(&memory_.bytes[offsetOf(lines.data)], lines.data, lines.bytes);
    flushed += lines.bytes;
  }
  void invalidate(ceras::generated::Lines lines) override {
    std::memcpy(lines.data, &memory_.bytes[offsetOf(lines.data)], lines.bytes);
    invalidated += lines.bytes;
  }

  uint64_t moved() const { return memory_.moved; }

  uint64_t flushed = 0;
  uint64_t invalidated = 0;

 private:
  /// No output of the master depends on an input in the same cycle, so the memory can take them
  /// before the engine has seen its own inputs.
  void tick(bool withMemory = true) {
    if (withMemory) memory_.drive(pins_);
    if (withMemory) memory_.sample(pins_);
    for (const int level : {0, 1}) {
      pins_.clock = level;
      pins_.eval();
    }
  }

  ceras::kernels::Memory cache_;
  Memory memory_;
  Vengine pins_;
};
