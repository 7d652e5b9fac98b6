// Runs the emitted model on a real board: once with each job held against the CPU, then against the
// clock. Usage, in the folder of the emitted code: run uio4 udmabuf0
#include <chrono>
#include <iostream>
#include <vector>

#include "model.hpp"
#include "zynq.hpp"

namespace {

namespace model = ceras::generated;

/// Returns the milliseconds of one inference, on an input of zeros.
double timeFrames(const std::vector<std::string>& devices, bool checks, int frames) {
  Zynq board(devices.at(0), devices.at(1));
  model::ModelOptions options = board.options();
  options.checkJobs = checks;
  model::Model network(options);
  std::vector<ceras::kernels::Memory> arrays;
  std::vector<void*> addresses;
  addresses.reserve(model::kInputs.size() + model::kOutputs.size());
  for (const model::Port& port : model::kInputs)
    addresses.push_back(arrays.emplace_back(port.layout.bytes).data());
  for (const model::Port& port : model::kOutputs)
    addresses.push_back(arrays.emplace_back(port.layout.bytes).data());
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < frames; ++i)
    network.runAll(addresses.data(), &addresses[model::kInputs.size()]);
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
             .count() /
         frames;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 3)
      throw std::runtime_error("give the names of the UIO device and of the u-dma-buf");
    timeFrames({argv + 1, argv + argc}, true, 1);
    std::cout << "Every job is right. A frame takes "
              << timeFrames({argv + 1, argv + argc}, false, 100) << " ms.\n";
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
