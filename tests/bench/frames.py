"""Whole frames on the simulated 16x16 engine, against their estimates.

Usage: frames.py CERAS_OPT SETS, with the folder that tests/trained/sets.py has filled. It fails if
a frame is not equal, or if an estimate of the circuit is more than 5% off.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from instructions import count
from measure import print_table

EXAMPLE = Path(__file__).parents[2] / "examples/ultra96"
MODELS = {"yolov5n": "--pixel-input --boxes", "resnet18": "", "mobilenet_v2": "", "resnet56": ""}
CLOCK_GHZ = 1.2


def row_of(program: Path, sets: Path, name: str, out: Path) -> tuple[list[object], bool]:
    np.save(out / "c.npy", np.load(sets / f"{name}.calibration.npy", mmap_mode="r")[:64])
    settings = [f"MODEL={sets / name}.onnx", f"CALIBRATION={out}/c.npy", f"OUT={out}"]
    settings += [f"BIN={program.parent}/", f"FLAGS=--quiet {MODELS[name]}"]
    subprocess.run(["make", "-s", "-C", EXAMPLE, "frame", *settings], stdout=subprocess.DEVNULL)
    frame = json.loads((out / "frame.json").read_text())
    placement = json.loads((out / "report.json").read_text())["placement"]
    estimate, macs = placement["estimate"], sum(job["macs"] for job in placement["jobs"])
    instructions = sum(own for own, _ in count(out / "cpp", "cortex-a53").values())
    error = frame["estimated_cycles"] / frame["cycles"] - 1
    row: list[object] = [name, "yes" if frame["equal"] else "NO", len(placement["jobs"])]
    row += [f"{frame['cycles']:,}", f"{error:+.2%}", f"{macs / 256 / frame['cycles']:.0%}"]
    row += [f"{instructions / 1e6:.2f}"]
    row += [
        f"{estimate['cpu_ms'] * 1e6 * CLOCK_GHZ / instructions:.1f}",
        f"{estimate['total_ms']:.1f}",
    ]
    return row, frame["equal"] and abs(error) <= 0.05


def main(program: Path, sets: Path) -> int:
    results = []
    for name in MODELS:
        if (sets / f"{name}.onnx").exists():
            with tempfile.TemporaryDirectory() as out:
                results.append(row_of(program, sets, name, Path(out)))
    header = ["model", "equal", "jobs", "cycles", "estimate", "of the peak", "million instructions"]
    header += ["estimated cycles for each", "estimated ms"]
    print_table("Frames on examples/ultra96", header, [row for row, _ in results])
    return 0 if results and all(good for _, good in results) else 1


if __name__ == "__main__":
    sys.exit(main(*(Path(argument).resolve() for argument in sys.argv[1:])))
