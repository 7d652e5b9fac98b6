"""Start-up, growth with the size of the graph, and a model above 2 GB.

Usage: scale.py CERAS_OPT
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper
from onnx.external_data_helper import set_external_data

from measure import cost_of, print_table, size_mb

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("interop", "zoo")]
import compare
from net import Net

Step = Callable[[Net, str], str]


def chain(step: Step) -> Callable[[Net, int], None]:
    def build(n: Net, nodes: int) -> None:
        y = n.input(1, 2, 4, 4)
        while len(n.graph.node) < nodes:
            y = step(n, y)
        n.output(y)

    return build


def fan_out(step: Step, join: str = "Sum") -> Callable[[Net, int], None]:
    def build(n: Net, nodes: int) -> None:
        x = n.input(1, 2, 4, 4)
        readers = [step(n, x) for _ in range(nodes)]
        n.output(n.op(join, *readers, **({"axis": 1} if join == "Concat" else {})))

    return build


def conv(n: Net, x: str) -> str:
    return n.conv(x, (2, 2, 1, 1))


GRAPHS = {
    "chain of Conv, BatchNormalization, Relu": chain(
        lambda n, y: n.op("Relu", n.bn(conv(n, y), 2))
    ),
    "chain of Identity": chain(lambda n, y: n.op("Identity", y)),
    "chain of Relu": chain(lambda n, y: n.op("Relu", y)),
    "chain of Transpose": chain(lambda n, y: n.op("Transpose", y, perm=[0, 2, 3, 1])),
    "chain of Add, Tanh": chain(lambda n, y: n.op("Tanh", n.add(y, n.random(2, 1, 1)))),
    "chain of Add on one input": chain(lambda n, y: n.add(y, "x")),
    "equal readers of one value": fan_out(lambda n, x: n.op("Relu", x)),
    "unlike readers of one value": fan_out(
        lambda n, x: n.op("LeakyRelu", x, alpha=n.rng.uniform()), "Concat"
    ),
    "Conv branches on one value": fan_out(conv),
}


def growth(program: str, folder: Path) -> None:
    rows = []
    for name, build in GRAPHS.items():
        seconds = []
        for nodes in (3_000, 30_000):
            n = Net(name)
            build(n, nodes)
            onnx.save(n.model(), folder / "in.onnx")
            seconds.append(
                cost_of([program, "-O", folder / "in.onnx", "-o", folder / "out.onnx"]).seconds
            )
        rows.append([name, *(f"{s:.2f}" for s in seconds), f"{seconds[1] / seconds[0]:.1f}"])
    print_table("Seconds for -O", ["graph", "3,000 nodes", "30,000 nodes", "ratio"], rows)


def write_huge_model(path: Path) -> None:
    """Nine layers of Gemm and BatchNormalization, with 268 MB of weights each."""
    side, n = 8192, Net("huge")
    y = n.input(1, side)
    with path.with_suffix(".onnx.data").open("wb") as data:
        for layer in range(9):
            weight = onnx.TensorProto(
                name=f"w{layer}", data_type=1, dims=[side, side], raw_data=b""
            )
            set_external_data(weight, Path(data.name).name, data.tell(), 4 * side * side)
            weight.ClearField("raw_data")
            (np.random.default_rng(layer).standard_normal((side, side), np.float32) / 90).tofile(
                data
            )
            n.graph.initializer.append(weight)
            y = n.op("Tanh", n.bn(n.op("Gemm", y, weight.name, transB=1), side))
    n.graph.output.append(helper.make_tensor_value_info(y, 1, [1, side]))
    path.write_bytes(n.model().SerializeToString())


def huge(program: str, folder: Path) -> None:
    source, result = folder / "huge.onnx", folder / "folded.onnx"
    write_huge_model(source)
    cost = cost_of([program, "-O", source, "-o", result], runs=1)
    onnx.checker.check_model(str(result))
    error = compare.error(source, result)
    if error > compare.TOLERANCE or compare.op_counts(result)["BatchNormalization"]:
        raise SystemExit(f"the model above 2 GB is wrong or not folded: error {error}")
    print(f"\n{size_mb(source):.0f} MB, external: {cost.seconds:.1f} s, {cost.peak_mb:.0f} MB")


def main(program: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        example = Path(__file__).parents[2] / "examples/passes/fuse-bn.json"
        start = cost_of([program, "-O", example, "-o", Path(scratch) / "out.json"], runs=21)
        print(f"A three-layer model, start-up included: {1e3 * start.seconds:.1f} ms")
        growth(program, Path(scratch))
        huge(program, Path(scratch))


if __name__ == "__main__":
    main(sys.argv[1])
