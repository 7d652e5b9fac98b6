"""Each kernel family beside the core's peak, a sweep for cliffs, and an estimate for Cortex-A53.

Usage: kernels.py CERAS_OPT
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from measure import print_table

sys.path.append(str(Path(__file__).parents[1] / "interop"))
from net import Net

ROOT = Path(__file__).parents[2]
ROUNDS = 5

# Twelve sums that do not wait for each other.
PEAK = """
#include <chrono>
#include <cstdio>
int main() {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < 10000000; ++i) asm volatile(".irp r,0,1,2,3,4,5,6,7,8,9,10,11;STEP;.endr");
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("%f", time.count());
}
"""
# By the CPU's flag, for float32 and for int8: the MACs of a step, and its instructions.
STEPS = {
    "avx512_vnni": [
        (16, r"vfmadd231ps %zmm12, %zmm13, %zmm\\r"),
        (64, r"vpdpbusd %zmm12, %zmm13, %zmm\\r"),
    ],
    "avx2": [
        (8, r"vfmadd231ps %ymm12, %ymm13, %ymm\\r"),
        (16, r"vpmaddwd %ymm12, %ymm13, %ymm14; vpaddd %ymm14, %ymm\\r, %ymm\\r"),
    ],
}


@dataclass(frozen=True)
class Layer:
    inputs: int
    outputs: int
    kernel: int
    side: int
    stride: int = 1
    groups: int = 1


FAMILIES = {
    "1x1": Layer(256, 256, 1, 28),
    "3x3": Layer(128, 128, 3, 28),
    "3x3, stride 2": Layer(128, 128, 3, 56, 2),
    "3x3 in 32 groups": Layer(256, 256, 3, 28, groups=32),
    "3x3 stem": Layer(3, 32, 3, 224, 2),
    "7x7 stem": Layer(3, 64, 7, 224, 2),
    "3x3 depthwise": Layer(128, 128, 3, 28, groups=128),
    "5x5 depthwise": Layer(240, 240, 5, 28, groups=240),
}


def output_of(*command: object, text: str | None = None) -> str:
    words = list(map(str, command))
    return subprocess.run(words, check=True, capture_output=True, text=True, input=text).stdout


def rates_of(layers: Sequence[Layer], integers: bool, program: Path, scratch: Path) -> list[float]:
    """In GMAC/s. Each runs between two pools, which take the changes of layout on themselves."""
    n = Net("layers")
    feed: dict[str, Any] = {}
    for i, layer in enumerate(layers):
        shape = (1, layer.inputs, layer.side, layer.side)
        x = n.op("MaxPool", n.input(*shape, name=f"x{i}"), kernel_shape=[1, 1])
        feed[f"x{i}"] = n.rng.standard_normal(shape).astype(np.float32)
        weight = (layer.outputs, layer.inputs // layer.groups, layer.kernel, layer.kernel)
        y = n.conv(x, weight, strides=[layer.stride] * 2, group=layer.groups)
        n.output(n.op("MaxPool", y, kernel_shape=[1, 1], strides=[layer.side] * 2))
    onnx.save(n.model(), source := scratch / "layers.onnx")
    np.savez(data := scratch / "data.npz", **feed)
    flags = ["--quantize", "--calibration", data, "--max-drop=100"] if integers else []
    output_of(program, *flags, source, "-o", model := scratch / "layers.json")
    command = [program.with_name("ceras-run"), model, "--repeat", 9, "--profile", "-q"]
    rounds = [json.loads(output_of(*command, "--report", "/dev/stdout")) for _ in range(ROUNDS)]
    rates = [[x["macs"] / x["ms"] / 1e6 for x in one["layers"] if x["macs"]] for one in rounds]
    return [max(column) for column in zip(*rates)]


def peak_of(macs: int, step: str, scratch: Path) -> float:
    program = scratch / "peak"
    output_of("g++", "-O2", "-x", "c++", "-", "-o", program, text=PEAK.replace("STEP", step))
    return macs * 12 * 0.01 / min(float(output_of(program)) for _ in range(ROUNDS))


def families(program: Path, flag: str, scratch: Path) -> None:
    peaks = [peak_of(macs, step, scratch) for macs, step in STEPS[flag]]
    columns = [rates_of(list(FAMILIES.values()), bool(i), program, scratch) for i in range(2)]
    rows = [["peak", *(f"{rate:.0f}" for rate in peaks)]]
    for name, *rates in zip(FAMILIES, *columns):
        rows.append([name, *(f"{r:.0f} ({r / top:.0%})" for r, top in zip(rates, peaks))])
    print_table("GMAC/s on one core, and the share of its peak", ["", "float32", "int8"], rows)


def sweeps() -> Iterator[tuple[str, list[Layer]]]:
    counts = range(1, 201)
    for kernel, stride in ((1, 1), (3, 1), (3, 2), (5, 1), (5, 2), (7, 1)):
        base = Layer(1, 1, kernel, 28, stride)
        name = f"{kernel}x{kernel}, stride {stride}"
        if kernel > 1:
            yield (
                f"depthwise {name}",
                [replace(base, inputs=c, outputs=c, groups=c) for c in counts],
            )
        if kernel < 5:
            yield f"{name}, by outputs", [replace(base, inputs=15, outputs=c) for c in counts]
    yield "1x1, by inputs", [Layer(c, 32, 1, 28) for c in counts]


def cliffs(program: Path, scratch: Path) -> None:
    """A cliff is a layer that takes longer than one with more channels."""
    rows = []
    for name, layers in sweeps():
        row = [name]
        for integers in (False, True):
            times = np.arange(1, 201) / rates_of(layers, integers, program, scratch)
            excess = times / np.minimum.accumulate(times[::-1])[::-1]
            row.append(f"{excess.max():.1f} at {excess.argmax() + 1}")
        rows.append(row)
    header = ["", "float32", "int8"]
    print_table("From 1 to 200 channels: the most time over that of a wider layer", header, rows)


def loops_in(code: str, function: str) -> Iterator[str]:
    """The bodies of the innermost loops of every function with this in its name."""
    for name, text in re.findall(r"^(_Z\S+):\n(.*?)\.cfi_endproc", code, re.MULTILINE | re.DOTALL):
        loops = re.findall(r"^(\.L\d+):\n((?:\t.*\n)+?)\tb\w*\t\1\n", text, re.MULTILINE)
        yield from (body for _, body in loops if function in name)


def cortex_a53() -> None:
    """The matrix product's loop with most multiplications, as llvm-mca schedules it."""
    peak, rows = 4, []  # One instruction of four lanes a cycle.
    for name, source, instruction in (
        ("float32", "floats", "fmla"),
        ("int8", "integer_targets", "smlal"),
    ):
        flags = ["-std=c++17", "-O3", "-mcpu=cortex-a53", "-S", "-o", "-"]
        code = output_of("aarch64-linux-gnu-g++", *flags, ROOT / f"lib/kernels/{source}.cpp")
        body = max(loops_in(code, "multiplyTile"), key=lambda body: body.count(instruction))
        estimate = output_of("llvm-mca", "-mtriple=aarch64", "-mcpu=cortex-a53", text=body)
        cycles = int(re.findall(r"Total Cycles: *(\d+)", estimate)[0]) / 100
        rows.append([name, f"{4 * body.count(instruction) / cycles:.1f}", str(peak)])
    print_table("Cortex-A53, estimated MACs a cycle", ["", "inner loop", "peak"], rows)


def main(program: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        flags = Path("/proc/cpuinfo").read_text().split()
        if flag := next((flag for flag in STEPS if flag in flags), None):
            families(program, flag, Path(scratch))
        cliffs(program, Path(scratch))
    cortex_a53()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
