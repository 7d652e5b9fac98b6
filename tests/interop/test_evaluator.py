"""The evaluator against ONNX Runtime, where ONNX's own suite has no case.

An operator that is given constants has to be computed by --simplify, and --verify then runs the
fast float32 kernels against that result. One that is given inputs goes through ceras-run.
"""

import numpy as np
import onnx
import pytest

from judge import assert_runs_like, assert_same_function, op_counts, opt
from net import Net

X = (2, 4, 7, 6)
NONE = ""
CALLS = [
    (24, "Swish", [X], {"alpha": 1.3}),
    (20, "Gelu", [X], {}),
    (20, "Gelu", [X], {"approximate": "tanh"}),
    (18, "Mish", [X], {}),
    (17, "LayerNormalization", [X, (7, 6), (6,)], {"axis": -2, "epsilon": 0.1}),
    (17, "Conv", [(1, 40, 30, 29), (13, 40, 3, 3), (13,)], {"pads": [1, 0, 2, 1]}),
    (17, "Conv", [X, (8, 1, 3, 2)], {"group": 4, "strides": [2, 1], "dilations": [2, 3]}),
    (17, "Conv", [X, (4, 1, 3, 3)], {"group": 4, "strides": [2, 3], "auto_pad": "SAME_LOWER"}),
    (17, "Conv", [X, (3, 4, 1, 1)], {"pads": [2, 0, 0, 1]}),
    (
        17,
        "Conv",
        [(1, 2, 4, 5, 6), (3, 2, 2, 3, 2)],
        {"pads": [1, 0, 1, 0, 2, 1], "strides": [2, 1, 2]},
    ),
    (
        17,
        "ConvTranspose",
        [X, (4, 3, 3, 2), (6,)],
        {"group": 2, "strides": [2, 3], "pads": [1, 0, 0, 1]},
    ),
    (17, "ConvTranspose", [X, (4, 3, 3, 3)], {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
    (19, "AveragePool", [X], {"kernel_shape": [2, 2], "dilations": [2, 2], "pads": [1, 1, 0, 0]}),
    (
        22,
        "MaxPool",
        [X],
        {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1},
    ),
    (17, "Gemm", [(300, 7), (530, 300), (530,)], {"transA": 1, "transB": 1, "alpha": 0.5}),
    (17, "MatMul", [(2, 1, 3, 4), (5, 4, 2)], {}),
    (17, "MatMul", [(4,), (5, 4, 2)], {}),
    (11, "Softmax", [X], {"axis": 2}),
    (19, "Pad", [X, [2, 1, 0, 3], NONE, [-1, 2]], {"mode": "wrap"}),
    (17, "Pad", [X, [0, 0, -1, 2, 0, 1, 1, -2]], {}),
    (18, "Split", [X], {"axis": 2, "num_outputs": 3}),
    (18, "ReduceMean", [X, [0, -1]], {"keepdims": 0}),
    (18, "Resize", [X, NONE, NONE, [5, 9]], {"axes": [2, 3], "mode": "linear"}),
    (10, "Resize", [X, np.float32([1, 1, 2, 1.5])], {}),
    (9, "Upsample", [X, np.float32([1, 1, 2, 2])], {"mode": "linear"}),
]


def write_call(opset, op, operands, attrs, inputs):
    """The first `inputs` tensors are inputs, and the others constants."""
    n = Net(op, opset)

    def operand(spec):
        if isinstance(spec, tuple) and len(n.graph.input) < inputs:
            return n.input(*spec, name=f"x{len(n.graph.input)}")
        if isinstance(spec, tuple):
            return n.const(n.rng.normal(0, 2, spec))
        if isinstance(spec, np.ndarray):
            return n.const(spec)
        return n.ints(*spec) if spec else NONE

    n.output(*n.multi(op, attrs.get("num_outputs", 1), *map(operand, operands), **attrs))
    onnx.save(n.model(), "in.onnx")


@pytest.mark.parametrize("inputs", [1, 3])
@pytest.mark.parametrize(("opset", "op", "operands", "attrs"), CALLS)
def test_planned_operator(opset, op, operands, attrs, inputs):
    write_call(opset, op, operands, attrs, inputs)
    assert_runs_like("in.onnx", "in.onnx", "--threads", 2)


@pytest.mark.parametrize(("opset", "op", "operands", "attrs"), CALLS)
def test_folded_operator(opset, op, operands, attrs):
    write_call(opset, op, operands, attrs, 0)
    opt("--simplify", "in.onnx", "-o", "out.onnx", "--verify")
    assert not op_counts("out.onnx")
    assert_same_function("in.onnx", "out.onnx")
