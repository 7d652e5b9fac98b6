// The real board under Linux: the engine's registers through UIO, and its memory from u-dma-buf.
// It is compiled in the tests, but has never run.
#pragma once

#include <fstream>
#include <system_error>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "board.hpp"

class Zynq : public Board {
 public:
  /// Such as "uio4" and "udmabuf0". Both stay open until the program ends.
  Zynq(const std::string& uio, const std::string& buffer)
      : folder_("/sys/class/u-dma-buf/" + buffer + "/"),
        registers_(static_cast<uint32_t*>(map(uio, 4096))),
        forDevice_(open(folder_ + "sync_for_device", O_WRONLY)),
        forCpu_(open(folder_ + "sync_for_cpu", O_WRONLY)) {
    const uint64_t size = numberIn("size");
    const uint64_t address = numberIn("phys_addr");
    if (address + size > uint64_t{1} << 32U) throw std::runtime_error(buffer + " lies above 4 GB");
    // Without O_SYNC the CPU's caches stay on, which its layers need.
    useMemory(static_cast<std::byte*>(map(buffer, size)), size, address);
  }

  void write(int index, uint32_t value) override { registers_[index] = value; }
  uint32_t read(int index) override { return registers_[index]; }
  void flush(ceras::generated::Lines lines) override { sync(forDevice_, lines, kToDevice); }
  void invalidate(ceras::generated::Lines lines) override { sync(forCpu_, lines, kFromDevice); }

 private:
  enum Direction : unsigned { kToDevice = 1, kFromDevice = 2 };

  static int open(const std::string& path, int flags) {
    const int file = ::open(path.c_str(), flags | O_CLOEXEC);
    if (file < 0) throw std::system_error(errno, std::generic_category(), path);
    return file;
  }

  static void* map(const std::string& device, size_t bytes) {
    void* memory =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, open("/dev/" + device, O_RDWR), 0);
    if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), device);
    return memory;
  }

  uint64_t numberIn(const std::string& file) const {
    std::string text;
    if (!(std::ifstream(folder_ + file) >> text))
      throw std::runtime_error("cannot read " + folder_ + file);
    return std::stoull(text, nullptr, 0);
  }

  /// One write gives the offset, a size that is a multiple of 16, the direction and the order to
  /// go.
  void sync(int file, ceras::generated::Lines lines, Direction direction) const {
    std::array<char, 24> text{};
    const int length = std::snprintf(text.data(), text.size(), "0x%08zX%08zX", offsetOf(lines.data),
                                     lines.bytes | direction << 2U | 1U);
    if (pwrite(file, text.data(), length, 0) != length)
      throw std::system_error(errno, std::generic_category(), folder_);
  }

  std::string folder_;
  volatile uint32_t* registers_;
  int forDevice_;
  int forCpu_;
};
