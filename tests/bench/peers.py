"""ceras-opt -O beside four peers on the zoo: time, memory, nodes, and the speed of the result.

Usage: peers.py CERAS_OPT ZOO [--runs N]
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import onnx

from measure import Cost, cost_of, median_cost, print_table, run_once, size_mb

sys.path.append(str(Path(__file__).parents[1] / "zoo"))
import compare

OURS = "ceras-opt"
PEERS = ["onnxslim", "onnxsim", "onnxoptimizer", "onnxruntime"]


@dataclass
class Result:
    """Of one model, by tool. A tool that failed has no cost, and one that is wrong no nodes."""

    model: Path
    costs: dict[str, Cost] = field(default_factory=dict)
    nodes: dict[str, int] = field(default_factory=dict)
    inference_ms: dict[str, float] = field(default_factory=dict)


def command(tool: str, program: str, model: Path, output: Path) -> list[object]:
    if tool == OURS:
        return [program, "-O", model, "-o", output]
    if tool == "cp":
        return ["cp", *model.parent.glob(model.name + "*"), output.parent]
    return [sys.executable, Path(__file__).with_name("peer.py"), tool, model, output]


def is_correct(model: Path, output: Path) -> bool:
    try:
        onnx.checker.check_model(str(output), full_check=True)
        return compare.error(model, output) <= compare.TOLERANCE
    except Exception:  # ONNX and its runtime share no base error class.
        return False


def inference_ms(outputs: dict[str, Path]) -> dict[str, float]:
    """With all of ONNX Runtime's optimizations, on one thread. The tools take turns."""
    sessions = {tool: compare.open_session(path, optimize=True) for tool, path in outputs.items()}
    feed = compare.random_feed(sessions[OURS], seed=0)
    times: dict[str, list[float]] = {tool: [] for tool in sessions}
    for _ in range(21):
        for tool, session in sessions.items():
            start = time.perf_counter()
            session.run(None, feed)
            times[tool].append(1e3 * (time.perf_counter() - start))
    return {tool: statistics.median(values) for tool, values in times.items()}


def benchmark(program: str, model: Path, runs: int, scratch: Path) -> Result:
    outputs = {tool: scratch / tool / model.name for tool in [OURS, "cp", *PEERS]}
    costs: dict[str, list[Cost]] = {tool: [] for tool in outputs}
    for _ in range(runs):
        for tool, output in outputs.items():
            output.parent.mkdir(exist_ok=True)
            for old in output.parent.iterdir():
                old.unlink()
            if cost := run_once(command(tool, program, model, output)):
                costs[tool].append(cost)
    result = Result(model, {tool: median_cost(c) for tool, c in costs.items() if len(c) == runs})
    for tool in PEERS:  # A peer may go on referring to the source's external data.
        for data in model.parent.glob(model.name + ".*"):
            if not (scratch / tool / data.name).exists():
                shutil.copy(data, scratch / tool)
    right = {t: outputs[t] for t in result.costs if t != "cp" and is_correct(model, outputs[t])}
    result.nodes = {tool: compare.op_counts(path).total() for tool, path in right.items()}
    result.inference_ms = inference_ms(right)
    return result


def cell(result: Result, tool: str, text: object) -> object:
    return "fails" if tool not in result.costs else "wrong" if text is None else text


def report(results: list[Result]) -> None:
    def ratio(result: Result, tool: str) -> float:
        return result.costs[tool].seconds / result.costs[OURS].seconds

    others = [*PEERS, "cp"]
    rows = [
        [r.model.stem, f"{1e3 * r.costs[OURS].seconds:.0f}"]
        + [
            f"{ratio(r, t):.2g}" if t == "cp" else f"{ratio(r, t):.1f}" if t in r.costs else "fails"
            for t in others
        ]
        for r in results
    ]
    means = [
        statistics.geometric_mean(ratio(r, t) for r in results if t in r.costs) for t in others
    ]
    rows.append(["geometric mean", "", *(f"{mean:.2f}" for mean in means)])
    print_table("Time of each tool over ours", ["model", "ours, ms", *others], rows)

    tools = [OURS, *PEERS]
    print_table(
        "Peak memory, MB",
        ["model", "file", *tools],
        (
            [r.model.stem, f"{size_mb(r.model):.0f}"]
            + [f"{r.costs[t].peak_mb:.0f}" if t in r.costs else "fails" for t in tools]
            for r in results
        ),
    )
    print_table(
        "Nodes",
        ["model", "source", *tools],
        (
            [r.model.stem, compare.op_counts(r.model).total()]
            + [cell(r, t, r.nodes.get(t)) for t in tools]
            for r in results
        ),
    )
    print_table(
        "Inference time of each tool's result over that of ours",
        ["model", *PEERS],
        (
            [r.model.stem]
            + [
                cell(
                    r,
                    t,
                    f"{r.inference_ms[t] / r.inference_ms[OURS]:.2f}" if t in r.nodes else None,
                )
                for t in PEERS
            ]
            for r in results
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("zoo", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        models = sorted(args.zoo.glob("*.onnx"))
        report([benchmark(args.program, model, args.runs, Path(scratch)) for model in models])
        rules = ["--rules", Path(__file__).with_name("ten_rules.json")]
        job = [args.program, "-O", *rules, args.zoo / "yolov5n.onnx", "-o", f"{scratch}/out.json"]
        print(f"\nyolov5n with -O and ten checked rules: {cost_of(job, args.runs).seconds:.2f} s")


if __name__ == "__main__":
    main()
