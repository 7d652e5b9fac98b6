// The readers of safetensors, .npy and .npz.
#include "ceras/error.hpp"
#include "formats/npy.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ceras;
  const auto file = InputFile::fromMemory({data, data + size});
  for (const bool isNumpy : {false, true}) {
    try {
      for (const auto& entry : isNumpy ? NamedTensors() : readSafetensors(file))
        entry.second.values<double>();
      for (const auto& entry : isNumpy ? readArrays(file) : StoredArrays())
        entry.second.read(0, entry.second.all.size()).values<double>();
    } catch (const Error&) {
      continue;  // A refusal is fine. Any other exception is a finding.
    }
  }
  return 0;
}
