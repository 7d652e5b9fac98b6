"""ceras-run and the emitted C++ beside ONNX Runtime and OpenVINO, and what each pass buys.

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

import numpy as np
import onnxruntime as ort
import openvino

import quantize_peer
from measure import cost_of, print_table

sys.path.append(str(Path(__file__).parents[1] / "zoo"))
import compare

REPEAT = 5
PASSES = ["--fuse-bn", "--fuse-act", "--repvgg", "--hard-swish"]


def output_of(*command: object, folder: Path | None = None) -> str:
    words = list(map(str, command))
    return subprocess.run(words, check=True, capture_output=True, text=True, cwd=folder).stdout


def median_ms(infer: Callable[[], object]) -> float:
    times = []
    for _ in range(1 + REPEAT):
        start = time.perf_counter()
        infer()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def runtime_ms(model: Path, threads: int) -> float:
    """With all of ONNX Runtime's optimizations. The session ends here, and its threads with it."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = ort.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
    return median_ms(partial(session.run, None, compare.random_feed(session, seed=0)))


def openvino_timer(model: Path, threads: int) -> Callable[[], float]:
    """In float32, and tuned for latency."""
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_HYPER_THREADING": True,
    }
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    feed = compare.random_feed(compare.open_session(model), seed=0)
    return partial(median_ms, partial(request.infer, feed))


def fixed_shape(model: Path) -> list[str]:
    (x,) = compare.random_feed(compare.open_session(model), seed=0).values()
    return ["--input-shape", "x".join(map(str, x.shape))]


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
        """All run the same file, whose shapes are fixed. The last column is not like for like."""
        for threads in (1, 2):
            rows, ratios = [], []
            for model in self.models:
                result = self.scratch / model.name
                output_of(self.opt, "-O", *fixed_shape(model), model, "-o", result)
                ours, runtime, vino, source = self.in_turns(
                    partial(self.our_ms, self.optimized(result, "-O"), threads),
                    partial(runtime_ms, result, threads),
                    openvino_timer(result, threads),
                    partial(runtime_ms, model, threads),
                )
                ratios.append((ours / min(runtime, vino), ours / source))
                times = (f"{ms:.1f}" for ms in (ours, runtime, vino))
                rows.append([model.stem, *times, *(f"{ratio:.2f}" for ratio in ratios[-1])])
            means = (f"{statistics.geometric_mean(column):.2f}" for column in zip(*ratios))
            rows.append(["geometric mean", "", "", "", *means])
            header = ["model", "ours, ms", "ONNX Runtime", "OpenVINO", "over the faster"]
            print_table(f"Threads: {threads}", [*header, "over ONNX Runtime on the source"], rows)

    def quantized(self, model: Path) -> tuple[Path, Path, Path]:
        """Ours, ONNX Runtime's and NNCF's, each by its own tool from the result of -O."""
        source, data = self.scratch / model.name, self.scratch / "calibration.npy"
        output_of(self.opt, "-O", *fixed_shape(model), model, "-o", source)
        session = compare.open_session(source)
        feeds = [compare.random_feed(session, seed) for seed in range(4)]
        np.save(data, np.concatenate([x for feed in feeds for x in feed.values()]))
        ours = self.optimized(
            source, "-O", "--quantize", "--calibration", data, "--max-drop=100", tag="-int8"
        )
        runtime, nncf = (self.scratch / f"{model.stem}-{p}.onnx" for p in ("runtime", "nncf"))
        quantize_peer.quantize("fast", source, data, runtime)
        quantize_peer.quantize("nncf", source, data, nncf)
        return ours, runtime, nncf

    def integers(self) -> None:
        files = {model.stem: self.quantized(model) for model in self.models}
        for threads in (1, 2):
            rows, ratios = [], []
            for name, (ours, runtime, nncf) in files.items():
                times = self.in_turns(
                    partial(self.our_ms, ours, threads),
                    partial(runtime_ms, runtime, threads),
                    openvino_timer(nncf, threads),
                )
                ratios.append(times[0] / min(times[1:]))
                rows.append([name, *(f"{ms:.2f}" for ms in times), f"{ratios[-1]:.2f}"])
            rows.append(["geometric mean", "", "", "", f"{statistics.geometric_mean(ratios):.2f}"])
            header = ["model", "ours, ms", "ONNX Runtime", "OpenVINO", "over the faster"]
            print_table(f"int8, threads: {threads}", header, rows)

    def memory(self) -> None:
        rows = []
        for model in self.models:
            result = self.optimized(model, "-O")
            weights = result.with_suffix(".safetensors").stat().st_size / 1e6
            arena = self.report(result)["activation_bytes"] / 1e6
            peak = cost_of([self.run, result, "--threads", 2, "--repeat", 3], 1).peak_mb
            sizes = (weights, arena, peak)
            rows.append([model.stem, *(f"{size:.0f}" for size in sizes)])
        print_table("Peak memory, MB", ["model", "weights", "activations", "peak"], rows)

    def passes(self) -> None:
        rows = []
        for model in (m for m in self.models if m.stem in ("repvgg_a0", "yolov5n")):
            results = [self.optimized(model, *PASSES[:n], tag=str(n)) for n in range(5)]
            times = self.in_turns(*(partial(self.our_ms, result) for result in results))
            rows.append([model.stem, *(f"{ms / times[0]:.2f}" for ms in times[1:])])
        header = ["model", *(f"+ `{flag}`" for flag in PASSES)]
        print_table("Time over that with no pass, as passes are added", header, rows)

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
            result = self.optimized(model, "-O", *fixed_shape(model), "--emit-cpp", folder)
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
    tables = ["speed", "integers", "memory", "passes", "emitted"]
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
