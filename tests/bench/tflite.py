"""ceras-run on TFLite files, beside LiteRT with its default kernels.

Usage: tflite.py CERAS_OPT MODEL...
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from measure import print_table

ROUNDS, REPEAT = 10, 15


def our_ms(run: Path, model: Path, threads: int) -> float:
    options = ["--threads", threads, "--repeat", REPEAT, "--report", "/dev/stdout", "-q"]
    done = subprocess.run([run, model, *map(str, options)], check=True, capture_output=True)
    return json.loads(done.stdout)["median_ms"]


def litert_ms(model: Path, threads: int) -> float:
    engine = Interpreter(str(model), num_threads=threads)
    engine.allocate_tensors()
    for port in engine.get_input_details():
        numbers = np.random.default_rng(0).uniform(0, 127, port["shape"])
        engine.set_tensor(port["index"], numbers.astype(port["dtype"]))
    times = []
    for _ in range(1 + REPEAT):
        start = time.perf_counter()
        engine.invoke()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def best_of(run: Path, model: Path, threads: int) -> tuple[float, float]:
    """They take turns, and a neighbour on the machine only ever adds time."""
    rounds = [(our_ms(run, model, threads), litert_ms(model, threads)) for _ in range(ROUNDS)]
    return min(ours for ours, _ in rounds), min(theirs for _, theirs in rounds)


def main(program: Path, *models: Path) -> None:
    rows = []
    for model in models:
        (ours, theirs), pair = (best_of(program.with_name("ceras-run"), model, n) for n in (1, 2))
        ratios = [f"{ours / theirs:.2f}", f"{pair[0] / pair[1]:.2f}"]
        rows.append([model.stem, f"{ours:.3g}", f"{theirs:.3g}", *ratios])
    print_table("TFLite", ["model", "ours, ms", "LiteRT", "over LiteRT", "on two threads"], rows)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
