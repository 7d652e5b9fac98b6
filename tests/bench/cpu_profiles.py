"""Derives the CPU profiles that come with ceras-opt. Usage: cpu_profiles.py PROGRAM FOLDER

It emits small networks that have every kind of work, counts their instructions in an emulator, and
assumes a number of cycles for each. Nothing here has run on a board.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

from instructions import count
from net import Net

# The clock in GHz, and the cycles of an instruction. Both cores issue up to two in a cycle, but
# most of these are NEON on 128 bits, of which they issue one in a cycle at best, and the Cortex-A9
# one in two. The rest stands for the misses of their caches.
CORES = {"cortex-a53": (1.2, 1.5), "cortex-a9": (0.667, 2.0)}
# What a driver like that of examples/ultra96 takes for a job, without cache maintenance: an
# assumption, since most of it is some 25 accesses to the circuit's registers.
JOB_NS = 3000
EXAMPLES = Path(__file__).parents[2] / "examples"


def network() -> onnx.ModelProto:
    """Layers of the kinds and widths that mobile networks have, on a small image."""
    n = Net("profile")
    x = n.op("Relu", n.conv(n.input(1, 3, 56, 56), (32, 3, 3, 3), bias=True, strides=[2, 2]))
    y = n.op("Relu", n.conv(x, (96, 32, 1, 1), bias=True))
    y = n.op("Relu", n.conv(y, (96, 1, 3, 3), bias=True, group=96))
    x = n.add(x, n.conv(y, (32, 96, 1, 1), bias=True))
    x = n.op(
        "Concat", n.op("Tanh", x), n.op("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4), axis=1
    )
    x = n.op("Relu", n.conv(x, (64, 64, 3, 3), bias=True, strides=[2, 2]))
    gate = n.op("Sigmoid", n.conv(n.op("GlobalAveragePool", x), (64, 64, 1, 1)))
    n.output(n.conv(n.op("Mul", x, gate), (64, 64, 1, 1)))
    return n.model()


def derive(program: str, work: Path, cpu: str) -> dict[str, float]:
    onnx.save(network(), work / "net.onnx")
    random = np.random.RandomState(0)
    np.save(work / "x.npy", random.normal(size=(64, 3, 56, 56)).astype("f"))
    np.save(work / "image.npy", random.uniform(size=(64, 3, 64, 64)).astype("f"))
    subprocess.run([sys.executable, EXAMPLES / "small_yolo.py", work / "yolo.json"], check=True)
    quantize = ["--quantize", "--max-drop", "100", "--calibration"]
    ends = ["--camera", "256x192", "--preprocess", "yolo", "--boxes", "--confidence", "0.9"]
    variants = [
        ["net.onnx", *quantize, "x.npy"],
        ["net.onnx"],
        ["net.onnx", *quantize, "x.npy", "--arithmetic", "int16"],
        ["yolo.json", *quantize, "image.npy", *ends],
    ]
    # Each kind comes from the first network that has at least a tenth of the most of it.
    counts = []
    for flags in variants:
        subprocess.run([program, "-q", "-O", *flags, "--emit-cpp", cpu], cwd=work, check=True)
        counts.append(count(work / cpu, cpu))
        shutil.rmtree(work / cpu)
    clock, cycles = CORES[cpu]
    times = {"job": float(JOB_NS)}
    for kind in set().union(*counts) - {"job"}:
        seen = [own[kind] for own in counts if kind in own]
        most = max(amount for _, amount in seen)
        instructions, amount = next(pair for pair in seen if pair[1] >= most / 10)
        times[kind] = float(f"{instructions * cycles / clock / amount:.3g}")
    return dict(sorted(times.items()))


def main(program: str, folder: str) -> None:
    for cpu, (clock, cycles) in CORES.items():
        with tempfile.TemporaryDirectory() as work:
            times = derive(str(Path(program).resolve()), Path(work), cpu)
        doc = (
            f"Derived by tests/bench/cpu_profiles.py from instruction counts, at {clock} GHz and "
            f"{cycles} cycles an instruction. It is no measurement."
        )
        profile = {"version": 1, "doc": doc, "measured": False, "ns": times}
        Path(folder, f"{cpu}.json").write_text(json.dumps(profile, indent=2) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
