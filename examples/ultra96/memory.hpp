// The simulated memory behind the engine's AXI4 master. Reads and writes together move 10 bytes a
// cycle. Data comes 40 cycles after its address, and a write is answered 40 cycles after its data.
// It throws std::runtime_error if the engine breaks a rule of AXI.
#pragma once

#include <cstring>
#include <deque>
#include <random>
#include <stdexcept>
#include <vector>

#include "Vengine.h"

class Memory {
 public:
  static constexpr uint32_t kAddress = 0x1000'0000;
  static constexpr int kBytesPerCycle = 10;
  static constexpr int kLatency = 40;
  static constexpr size_t kMostBursts = 32;
  static constexpr int kWord = 16;

  /// It begins with rubbish. If `stalls`, each channel also pauses at random.
  Memory(size_t size, bool stalls) : bytes(size, std::byte{0xA5}), stalls_(stalls) {}

  /// Sets the engine's inputs for the coming edge.
  void drive(Vengine& pins) {
    const bool canMove = credit_ >= kWord;
    pins.m_axi_arready = reads_.size() < kMostBursts && !pauses() ? 1 : 0;
    pins.m_axi_awready = writes_.size() + answers_.size() < kMostBursts && !pauses() ? 1 : 0;
    pins.m_axi_rvalid =
        canMove && !reads_.empty() && reads_.front().due <= now_ && !pauses() ? 1 : 0;
    pins.m_axi_wready = canMove && pins.m_axi_rvalid == 0 && !writes_.empty() && !pauses() ? 1 : 0;
    pins.m_axi_bvalid = !answers_.empty() && answers_.front() <= now_ && !pauses() ? 1 : 0;
    if (pins.m_axi_rvalid == 0) return;
    std::memcpy(pins.m_axi_rdata.data(), &bytes[reads_.front().offset], kWord);
    pins.m_axi_rlast = reads_.front().words == 1 ? 1 : 0;
  }

  /// Takes what the engine offers at that edge.
  void sample(const Vengine& pins) {
    if ((pins.m_axi_rvalid & pins.m_axi_rready) != 0) advance(reads_);
    if ((pins.m_axi_bvalid & pins.m_axi_bready) != 0) answers_.pop_front();
    if ((pins.m_axi_wvalid & pins.m_axi_wready) != 0) {
      const bool isLast = writes_.front().words == 1;
      if (isLast != (pins.m_axi_wlast != 0))
        throw std::runtime_error("WLAST is not on the last beat");
      if (isLast) answers_.push_back(now_ + kLatency);
      std::memcpy(&bytes[writes_.front().offset], pins.m_axi_wdata.data(), kWord);
      advance(writes_);
    }
    if ((pins.m_axi_arvalid & pins.m_axi_arready) != 0)
      reads_.push_back(burstAt(pins.m_axi_araddr, pins.m_axi_arlen));
    if ((pins.m_axi_awvalid & pins.m_axi_awready) != 0)
      writes_.push_back(burstAt(pins.m_axi_awaddr, pins.m_axi_awlen));
    if (credit_ < kWord) credit_ += kBytesPerCycle;  // An idle bus saves nothing up.
    ++now_;
  }

  std::vector<std::byte> bytes;
  uint64_t moved = 0;

 private:
  struct Burst {
    size_t offset;
    size_t words;
    uint64_t due;
  };

  bool pauses() { return stalls_ && random_() % 3 == 0; }

  Burst burstAt(uint32_t address, uint32_t length) const {
    const Burst burst{address - kAddress, length + 1, now_ + kLatency};
    if (address % kWord != 0 || address % 4096 + burst.words * kWord > 4096)
      throw std::runtime_error("a burst is not aligned, or crosses a boundary of 4 KB");
    if (burst.offset + burst.words * kWord > bytes.size())
      throw std::runtime_error("a burst lies outside the memory");
    return burst;
  }

  void advance(std::deque<Burst>& bursts) {
    credit_ -= kWord;
    moved += kWord;
    bursts.front().offset += kWord;
    if (--bursts.front().words == 0) bursts.pop_front();
  }

  bool stalls_;
  std::minstd_rand random_{1};  // NOLINT(bugprone-random-generator-seed): a run must be repeatable.
  std::deque<Burst> reads_;
  std::deque<Burst> writes_;
  std::deque<uint64_t> answers_;
  int credit_ = 0;
  uint64_t now_ = 0;
};
