"""ceras-run and the emitted C++ beside ONNX Runtime on the zoo, and what each pass buys.

Usage: inference.py CERAS_OPT ZOO [--rounds N] [--only TABLE]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnxruntime as ort

from measure import cost_of, print_table

sys.path.append(str(Path(__file__).parents[1] / "zoo"))
import compare

REPEAT = 5
PASSES = ["--fuse-bn", "--fuse-act", "--repvgg", "--hard-swish"]


def output_of(*command: object, folder: Path | None = None) -> str:
    words = list(map(str, command))
    return subprocess.run(words, check=True, capture_output=True, text=True, cwd=folder).stdout


def peer_ms(model: Path, threads: int) -> float:
    """With all of ONNX Runtime's optimizations. The session ends here, and its threads with it."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = ort.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
    feed = compare.random_feed(session, seed=0)
    times = []
    for _ in range(1 + REPEAT):
        start = time.perf_counter()
        session.run(None, feed)
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[1:])


class Bench:
    def __init__(self, program: Path, zoo: Path, rounds: int, scratch: Path) -> None:
        self.opt, self.run = program, program.with_name("ceras-run")
        self.models = sorted(zoo.glob("*.onnx"))
        self.rounds, self.scratch = rounds, scratch

    def optimized(self, model: Path, *flags: object, tag: str = "") -> Path:
        result = self.scratch / f"{model.stem}{tag}.json"
        output_of(self.opt, *flags, model, "-o", result)
        return result

    def report(self, model: Path, threads: int = 1) -> dict[str, float]:
        options = ["--threads", threads, "--repeat", REPEAT, "--report", "/dev/stdout", "-q"]
        return json.loads(output_of(self.run, model, *options))

    def our_ms(self, model: Path, threads: int = 1) -> float:
        return self.report(model, threads)["median_ms"]

    def in_turns(self, *contenders: Callable[[], float]) -> list[float]:
        """The best round of each, since a neighbour on the machine only ever adds time."""
        times = [[contender() for contender in contenders] for _ in range(self.rounds)]
        return [min(column) for column in zip(*times)]

    def speed(self) -> None:
        rows = []
        ratios: dict[int, list[float]] = {1: [], 2: []}
        for model in self.models:
            result = self.optimized(model, "-O")
            row = [model.stem]
            for threads, found in ratios.items():
                ours, theirs = self.in_turns(
                    partial(self.our_ms, result, threads), partial(peer_ms, model, threads)
                )
                found.append(ours / theirs)
                row += [f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"]
            rows.append(row)
        one, two = (f"{statistics.geometric_mean(found):.2f}" for found in ratios.values())
        rows.append(["geometric mean", "", "", one, "", "", two])
        header = ["model", "1 thread, ms", "peer", "ratio", "2 threads, ms", "peer", "ratio"]
        print_table("ceras-run after -O beside ONNX Runtime on the source", header, rows)

    def memory(self) -> None:
        rows = []
        for model in self.models:
            result = self.optimized(model, "-O")
            weights = result.with_suffix(".safetensors").stat().st_size / 1e6
            arena = self.report(result)["activation_bytes"] / 1e6
            peak = cost_of([self.run, result, "--threads", 2, "--repeat", 3], 1).peak_mb
            sizes = (weights, arena, 2 * weights + 2 * arena + 30, peak)
            rows.append([model.stem, *(f"{size:.0f}" for size in sizes)])
        print_table("Peak memory, MB", ["model", "weights", "activations", "bound", "peak"], rows)

    def passes(self) -> None:
        rows = []
        for model in (m for m in self.models if m.stem in ("repvgg_a0", "yolov5n")):
            results = [self.optimized(model, *PASSES[:n], tag=str(n)) for n in range(5)]
            times = self.in_turns(*(partial(self.our_ms, result) for result in results))
            rows.append([model.stem, *(f"{ms:.1f}" for ms in times)])
        header = ["model", "no pass", *(f"+ `{flag}`" for flag in PASSES)]
        print_table("Milliseconds on one thread, as passes are added", header, rows)

    def emitted(self) -> None:
        def self_test_ms(folder: Path) -> float:
            return float(
                output_of("./a.out", "--repeat", REPEAT, folder=folder)
                .split("median")[1]
                .split()[0]
            )

        rows = []
        for model in self.models:
            folder = self.scratch / model.stem
            (x,) = compare.random_feed(compare.open_session(model), seed=0).values()
            fixed = ["--input-shape", "x".join(map(str, x.shape))]
            result = self.optimized(model, "-O", *fixed, "--emit-cpp", folder)
            build = ["g++", "-std=c++17", "-O3", "-pthread", *folder.glob("*.cpp")]
            start = time.perf_counter()
            output_of(*build, folder=folder)
            seconds = time.perf_counter() - start
            output_of(*build, "-march=native", folder=folder)
            emitted, ours = self.in_turns(
                partial(self_test_ms, folder), partial(self.our_ms, result)
            )
            rows.append([model.stem, f"{seconds:.1f}", f"{emitted / ours:.2f}"])
        header = ["model", "plain build, s", "time with `-march=native` over ceras-run's"]
        print_table("The emitted C++", header, rows)


def main() -> None:
    tables = ["speed", "memory", "passes", "emitted"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--only", choices=tables, action="append")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.program.resolve(), args.zoo, args.rounds, Path(scratch))
        for table in args.only or tables:
            getattr(bench, table)()


if __name__ == "__main__":
    main()
