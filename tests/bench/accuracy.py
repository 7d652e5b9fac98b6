"""The accuracy of trained models after approximation or quantization, and what that costs.

Usage: accuracy.py CERAS_OPT SETS
SETS is the output of tests/trained/sets.py. It fails if a row loses more than its bar allows.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from measure import Cost, cost_of, print_table
from score import predict, score

RECOVERED = [["--hard-swish"], ["--rules", "swish-to-relu"]]
WITH_SWISH = ["fashion_efficientnet", "yolov5n"]
ANY_LOSS = ["--max-drop", "100"]
PRESETS = ["int8", "int8-shift", "w4a8"]
PEERS = {
    "NNCF, int8": "nncf",
    "ONNX Runtime, extremes": "MinMax",
    "ONNX Runtime, percentiles": "Percentile",
}
# The points that a row may lose, as a classifier and as a detector.
BARS = {
    "`int8`": (0.5, 0.5),
    "`int8-shift`": (1.0, 1.0),
    "`w4a8`": (2.5, 4.0),
    "`int8-shift`, fitted": (1.0, 2.5),
    "`--hard-swish --recover`": (0.5, 2.5),
    "`--rules swish-to-relu --recover`": (2.0, 9.0),
}
SMALL_SET_NOISE = 0.5
# Networks with very unlike channels have bars of their own, noise included.
HARDER = {"`int8-shift`": 5.0, "`w4a8`": 5.0}
OWN_BARS = {
    "mobilenet_v3": HARDER | {"`int8`": 1.5},
    "efficientnet_b0": HARDER | {"`int8`": 1.0},
    "mobilenet_v2": {"`int8`": 0.6},
}


class Trial:
    """One model: its score and what that cost, by the name of the row."""

    def __init__(self, program: Path, model: Path, scratch: Path) -> None:
        self.program, self.model, self.scratch = program, model, scratch
        self.calibration = model.with_suffix(".calibration.npy")
        self.test = model.with_suffix(".test.npy")
        self.labels = np.load(model.with_suffix(".labels.npy"))
        self.scores: dict[str, float] = {}
        self.costs: dict[str, Cost] = {}

    def ours(self, name: str, flags: list[str], learns: bool = False) -> None:
        result, outputs = self.scratch / "result.json", self.scratch / "outputs.npy"
        data = ["--calibration", self.calibration] if learns else []
        cost = cost_of([self.program, "-O", *flags, *data, self.model, "-o", result], runs=1)
        if learns:
            self.costs[name] = cost
        run = self.program.with_name("ceras-run")
        subprocess.run([run, "-q", result, "-i", self.test, "-o", outputs], check=True)
        self.scores[name] = score(np.load(outputs), self.labels)

    def peer(self, name: str, source: Path) -> None:
        script, result = Path(__file__).with_name("quantize_peer.py"), self.scratch / "peer.onnx"
        command = [sys.executable, script, PEERS[name], source, self.calibration, result]
        self.costs[name] = cost_of(command, runs=1)
        self.scores[name] = score(predict(result, np.load(self.test)), self.labels)

    def run(self) -> "Trial":
        optimized = self.scratch / "optimized.onnx"
        subprocess.run([self.program, "-q", "-O", self.model, "-o", optimized], check=True)
        self.ours("float", [])
        for flags in RECOVERED if self.model.stem in WITH_SWISH else []:
            self.ours(f"`{' '.join(flags)}`", flags)
            self.ours(
                f"`{' '.join(flags)} --recover`", [*flags, "--recover", *ANY_LOSS], learns=True
            )
        for preset in PRESETS:
            self.ours(f"`{preset}`", ["--quantize", "--arithmetic", preset], learns=True)
        if self.model.stem not in OWN_BARS:
            fitted = ["--hard-swish", "--fit", "--target", "int8-engine", "--quantize"]
            self.ours(
                "`int8-shift`, fitted",
                [*fitted, "--arithmetic", "int8-shift", *ANY_LOSS],
                learns=True,
            )
        for name in PEERS:
            self.peer(name, optimized)
        return self

    def misses(self) -> list[str]:
        noise = SMALL_SET_NOISE if len(np.load(self.test, mmap_mode="r")) < 1000 else 0
        bars = {name: pair[self.labels.ndim > 1] + noise for name, pair in BARS.items()}
        bars |= OWN_BARS.get(self.model.stem, {})
        return [
            f"{self.model.stem}, {name}: lost {lost:.2f} points, and the bar is {bar}"
            for name in BARS.keys() & self.scores.keys()
            if (lost := self.scores["float"] - self.scores[name]) > (bar := bars[name])
        ]

    def cost(self, name: str) -> str:
        own, peer = self.costs[name], self.costs["NNCF, int8"]
        return f"{own.seconds:.1f} ({own.seconds / peer.seconds:.1f}), {own.peak_mb:,.0f}"


def main(program: Path, sets: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        trials = [Trial(program, m, Path(scratch)).run() for m in sorted(sets.glob("*.onnx"))]
    header = ["", *(trial.model.stem for trial in trials)]
    longest = max(trials, key=lambda trial: len(trial.scores))
    print_table(
        "Top-1, or mAP for yolov5n",
        header,
        [
            [name, *(f"{t.scores[name]:.2f}" if name in t.scores else "" for t in trials)]
            for name in longest.scores
        ],
    )
    print_table(
        "Seconds (over NNCF's), and peak MB",
        header,
        [
            [name, *(t.cost(name) if name in t.costs else "" for t in trials)]
            for name in longest.costs
        ],
    )
    sys.exit("\n".join(miss for trial in trials for miss in trial.misses()) or 0)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
