"""Accuracy against MACs after --prune, beside Torch-Pruning with no fine-tuning.

Usage: pruning.py CERAS_OPT SETS PLOT.svg
SETS is the output of tests/trained/sets.py. It fails if a point loses more than its bar allows.
"""

import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx2torch
import torch
import torch_pruning as tp
from matplotlib import pyplot

from measure import cost_of, print_table
from score import score

# The shares of the MACs, each with the points that it may lose.
BARS: dict[str, dict[float, float | None]] = {
    "resnet56": {0.75: 0.3, 0.5: 2.6, 0.35: None},
    "fashion_repvgg": {0.75: None, 0.5: 0.4, 0.35: None},
    "resnet18": {0.9: 2.0, 0.75: None},
    "yolov5n": {0.9: None, 0.75: None},
}
Point = tuple[float, float]


class Trial:
    """One model. A point is its share of the MACs and its score."""

    def __init__(self, program: Path, model: Path, scratch: Path) -> None:
        self.program, self.model, self.scratch = program, model, scratch
        self.result, self.optimized = scratch / "result.onnx", scratch / "optimized.onnx"
        subprocess.run([program, "-q", "-O", model, "-o", self.optimized], check=True)
        self.macs = self.macs_of(self.optimized)
        self.ours = [self.point_of(self.optimized)]
        self.peers = self.ours.copy()
        self.rows: list[list[str]] = []
        self.misses: list[str] = []

    def macs_of(self, model: Path) -> float:
        report = self.scratch / "report.json"
        subprocess.run([self.program, "-q", model, "--report", report], check=True)
        return json.loads(report.read_text())["after"]["macs"]

    def point_of(self, model: Path) -> Point:
        outputs, test = self.scratch / "outputs.npy", self.model.with_suffix(".test.npy")
        run = self.program.with_name("ceras-run")
        subprocess.run([run, "-q", model, "-i", test, "-o", outputs], check=True)
        labels = np.load(self.model.with_suffix(".labels.npy"))
        return self.macs_of(model) / self.macs, score(np.load(outputs), labels)

    def peer(self, share: float, model: Path, is_global: bool) -> Point:
        """By the magnitude of each group, as its manual has it, until the share is reached."""
        network = onnx2torch.convert(model).eval()
        x = torch.tensor(np.load(self.model.with_suffix(".test.npy"), mmap_mode="r")[:1])
        pruner = tp.pruner.BasePruner(
            network,
            x,
            tp.importance.GroupMagnitudeImportance(p=2),
            global_pruning=is_global,
            isomorphic=is_global,
            pruning_ratio=0.9,
            iterative_steps=90,
            ignored_layers=layers_to_keep(network),
        )
        goal = share * tp.utils.count_ops_and_params(network, x)[0]
        for _ in range(90):
            if tp.utils.count_ops_and_params(network, x)[0] > goal:
                pruner.step()
        torch.onnx.export(network, (x,), self.result, opset_version=17, dynamo=False)
        subprocess.run([self.program, "-q", "-O", self.result, "-o", self.result], check=True)
        return self.point_of(self.result)

    def run(self) -> "Trial":
        data = ["--calibration", self.model.with_suffix(".calibration.npy"), "--max-drop", 100]
        for share, bar in BARS[self.model.stem].items():
            flags = ["-O", self.model, "--prune", share, *data, "-o", self.result]
            cost = cost_of([self.program, *flags], runs=1)
            self.ours.append(self.point_of(self.result))
            ways = itertools.product((self.model, self.optimized), (False, True))
            self.peers.append(max((self.peer(share, *way) for way in ways), key=score_of))
            source, own, peer = self.ours[0][1], self.ours[-1][1], self.peers[-1]
            figures = [f"{source:.2f}", f"{own:.2f}", f"{peer[1]:.2f} at {peer[0]:.2f}"]
            costs = [f"{cost.seconds:.0f}", f"{cost.peak_mb:,.0f}"]
            self.rows.append([self.model.stem, str(share), *figures, *costs])
            if bar is not None and source - own > bar:
                self.misses.append(f"{self.model.stem} at {share}: lost {source - own:.2f} points")
        return self


def score_of(point: Point) -> float:
    return point[1]


def layers_to_keep(network: torch.fx.GraphModule) -> list[torch.nn.Module]:
    """Those that feed an output, or shortcuts with a Pad, which Torch-Pruning cannot follow."""
    kept: set[torch.nn.Module] = set()
    seen: set[torch.fx.Node] = set()

    def keep(node: torch.fx.Node) -> None:
        layer = network.get_submodule(str(node.target)) if node.op == "call_module" else None
        if isinstance(layer, (torch.nn.Conv2d, torch.nn.Linear)):
            kept.add(layer)
        elif node not in seen:
            seen.add(node)
            for operand in node.all_input_nodes:
                keep(operand)

    kinds = {name: type(layer).__name__ for name, layer in network.named_modules()}
    has_pads = any("Pad" in kind for kind in kinds.values())
    for node in network.graph.nodes:
        if node.op == "output" or (has_pads and "BinaryMath" in kinds.get(node.target, "")):
            keep(node)
    return list(kept)


def plot(trials: list[Trial], path: Path) -> None:
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "pruning", "font.size": 9})
    figure, panes = pyplot.subplots(
        1, len(trials), figsize=(2.4 * len(trials), 2.5), squeeze=False, layout="constrained"
    )
    for trial, pane in zip(trials, panes[0]):
        pane.plot(*zip(*trial.ours), "o-", label="ceras-opt")
        pane.plot(*zip(*trial.peers), "s--", label="Torch-Pruning")
        pane.set(title=trial.model.stem, xlabel="Share of the MACs", ylim=(0, None))
    panes[0, 0].set_ylabel("Top-1 or mAP")
    figure.legend(*panes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main(program: Path, sets: Path, picture: Path) -> None:
    models = [model for name in BARS if (model := sets / f"{name}.onnx").exists()]
    with tempfile.TemporaryDirectory() as scratch:
        trials = [Trial(program, model, Path(scratch)).run() for model in models]
    header = ["model", "share", "source", "ours", "Torch-Pruning", "our seconds", "peak MB"]
    print_table("Top-1, or mAP for yolov5n", header, [row for t in trials for row in t.rows])
    plot(trials, picture)
    sys.exit("\n".join(miss for trial in trials for miss in trial.misses) or 0)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
