"""Counts the ARM instructions that an emitted project spends on each kind of the CPU's work.

It needs the cross compilers and qemu-user. The drivers do nothing, so jobs take no instructions.
"""

import re
import subprocess
from collections import Counter
from pathlib import Path

CPUS = {
    "cortex-a53": (["aarch64-linux-gnu-g++"], "qemu-aarch64"),
    "cortex-a9": (["arm-linux-gnueabihf-g++", "-mfpu=neon", "-Wno-psabi"], "qemu-arm"),
}
# `mark` separates the pieces of work in the emulator's log, and the program lists them afterwards.
MAIN = r"""
#include <vector>
#include "model.hpp"
#include "reference.hpp"
using namespace ceras::generated;
volatile int marks;
extern "C" [[gnu::noipa]] void mark() { marks = 1; }
struct Marker : WorkWatcher {
  void begin(const char* kind, double work) override { pieces.push_back({kind, work}), mark(); }
  std::vector<std::pair<const char*, double>> pieces;
};
int main() {
  Marker marker;
  marker.pieces.reserve(100000);
  ModelOptions options;
  options.workWatcher = &marker;
  Model model(options);
  const auto file = readFile("reference.bin", kReferenceId, kReferenceBytes);
  const void* input = file.data() + 64;
  std::vector<void*> outputs;
  for (const Port& port : kOutputs) outputs.push_back(new char[port.layout.bytes]);
  model.runAll(&input, outputs.data());
  std::FILE* list = std::fopen("pieces.txt", "w");
  for (auto [kind, work] : marker.pieces) std::fprintf(list, "%s %f\n", kind ? kind : "job", work);
}
"""


def counts_between_marks(command: list[str], folder: Path) -> list[int]:
    sizes: Counter[int] = Counter()
    counts = [0]
    block = None
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        assert process.stdout
        for line in process.stdout:
            if line.startswith(b"Trace"):
                if line.endswith(b"] mark\n"):
                    counts.append(0)
                counts[-1] += sizes[int(line.split(b"/", 2)[1], 16)]
            elif line.startswith(b"IN:"):
                block = None
            elif line.startswith(b"0x"):
                if block is None:
                    block = int(line.split(b":", 1)[0], 16)
                    sizes[block] = 0
                sizes[block] += 1
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return counts[1:-1]


def count(folder: Path, cpu: str) -> dict[str, tuple[int, float]]:
    """Return the instructions and the work of each kind. It replaces the project's main.cpp."""
    compiler, emulator = CPUS[cpu]
    (folder / "main.cpp").write_text(MAIN)
    for driver in folder.glob("driver_*.cpp"):
        driver.write_text(re.sub(r"job\.runOnCpu\(\);", "(void)job;", driver.read_text()))
    flags = ["-std=c++17", "-O3", f"-mcpu={cpu}", "-ffp-contract=fast", "-static", "-pthread"]
    sources = sorted(path.name for path in folder.glob("*.cpp"))
    for source in sources:
        subprocess.run(["ccache", *compiler, *flags, "-c", source], cwd=folder, check=True)
    objects = [source.removesuffix(".cpp") + ".o" for source in sources]
    subprocess.run([*compiler, *flags, *objects], cwd=folder, check=True)
    log = ["-d", "in_asm,exec,nochain", "-D", "/dev/stdout"]
    counts = counts_between_marks([emulator, "-cpu", cpu, *log, "a.out"], folder)
    totals: dict[str, tuple[int, float]] = {}
    for line, instructions in zip((folder / "pieces.txt").read_text().splitlines(), counts):
        kind, work = line.split()
        before = totals.get(kind, (0, 0.0))
        totals[kind] = (before[0] + instructions, before[1] + float(work))
    return totals
