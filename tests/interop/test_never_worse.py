"""A rewrite leaves a model valid, as small as it was, and true to its annotations."""

import json
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.numpy_helper import to_array
from onnx.reference import ReferenceEvaluator

from edge_values import LAYERS
from judge import assert_close, assert_same_function, op_counts, opt, run_on, session
from net import Net

BFLOAT16 = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)


def explained(n, *flags, model=None):
    onnx.save(model or n.model(), "in.onnx")
    said = opt(*flags, "--explain", "in.onnx", "-o", "out.onnx")
    onnx.checker.check_model("out.onnx", full_check=True)
    return said


def hard_sigmoid(n, x):
    return n.op("Div", n.op("Clip", n.op("Add", x, n.const(3)), n.const(0), n.const(6)), n.const(6))


def hard_swish(n, x):
    return n.op("Mul", x, hard_sigmoid(n, x))


@pytest.mark.parametrize("spelled", [hard_sigmoid, hard_swish])
@pytest.mark.parametrize(
    ("opset", "dtype", "code"),
    [
        (13, BFLOAT16, "not-in-opset"),
        (21, BFLOAT16, "not-in-opset"),
        (22, BFLOAT16, ""),
    ],
)
def test_recognized_layer_must_take_the_dtype(spelled, opset, dtype, code):
    n = Net("spelled", opset, dtype)
    n.output(spelled(n, n.input(2, 3)))
    said = explained(n, "-O")
    assert (f"[{code}]" in said) == bool(code)
    assert op_counts("out.onnx")["Div"] == bool(code)


@pytest.mark.parametrize(
    ("opset", "dtype", "replacement", "lack"),
    [
        (7, np.float32, "Max(Neg(x), Neg(Max(x, 0))) * 0 + Neg(x)", "does not broadcast"),
        (9, np.float32, "Slice(Neg(x), starts=[0], ends=[9], steps=[1])", "no 'steps'"),
        (13, np.int32, "Relu(Neg(x)) - Relu(x)", "Relu takes no int32"),
        (17, np.float32, "Pad(Neg(x), pads=[0, 0], mode='wrap')", "no mode 'wrap'"),
        (16, np.float32, "ScatterND(x, [0], 1, reduction='max')", "no reduction 'max'"),
        (8, np.float32, "Gelu(Neg(x)) - Gelu(x)", "neither Gelu nor Erf"),
    ],
)
def test_rule_must_suit_the_opset(opset, dtype, replacement, lack):
    n = Net("rule", opset, dtype)
    n.output(n.op("Neg", n.input(4)))
    rule = {"name": "r", "match": "Neg(x)", "replace": replacement}
    Path("r.json").write_text(json.dumps({"rules": [rule]}))
    said = explained(n, "--rules", "r.json")
    assert "matches nothing" in said
    assert lack in said
    assert op_counts("out.onnx") == {"Neg": 1}


@pytest.mark.parametrize("channels", [2, 64])
@pytest.mark.parametrize("stored", [np.float16, np.int8, BFLOAT16])
def test_weights_stored_small_stay_small(stored, channels):
    n = Net("small")
    shape = (channels, 3, 3, 3)
    weight = n.op("Cast", n.const(n.rng.normal(0, 9, shape), stored), to=1)
    if stored == np.int8:
        weight = n.op("Mul", weight, n.random(channels, 1, 1, 1))
    n.output(n.conv_bn(n.input(1, 3, 5, 5), shape, weight=weight))
    assert "--unpack-weights" in explained(n, "-O", "--verify")
    assert op_counts("out.onnx") == op_counts("in.onnx")
    assert to_array(onnx.load("out.onnx").graph.initializer[0]).dtype == stored

    assert "--unpack-weights" not in explained(n, "-O", "--unpack-weights", "--verify")
    assert op_counts("out.onnx") == {"Conv": 1}
    assert_same_function("in.onnx", "out.onnx")


@pytest.mark.parametrize("by_json", [False, True])
@pytest.mark.parametrize(
    ("annotated", "left"),
    [("w", 1), ("sum", 1), ("x", 0), ("y", 0)],
)
def test_annotations_stay_true(annotated, left, by_json):
    n = Net("annotated")
    n.const(np.sign(n.rng.normal(size=(4, 3, 3, 3))), name="w")
    n.const(0.5, name="step")
    n.graph.node.append(helper.make_node("Conv", [n.input(1, 3, 5, 5), "w"], ["sum"]))
    n.graph.node.append(helper.make_node("Mul", ["sum", n.const(0.037)], ["y"]))
    n.output("y")
    model = n.model()
    label = model.graph.quantization_annotation.add(tensor_name=annotated)
    label.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="step")
    onnx.save(model, "in.onnx")
    opt("in.onnx", "-o", source := "in.json" if by_json else "again.onnx")
    said = opt("-O", "--verify", "--explain", source, "-o", "out.onnx")
    assert_same_function("in.onnx", "out.onnx")
    graph = onnx.load("out.onnx").graph
    weights = {tensor.name: to_array(tensor) for tensor in graph.initializer}
    assert (op_counts("out.onnx")["Mul"], "[annotated]" in said) == (left, bool(left))
    assert list(graph.quantization_annotation) == [label]
    assert weights["step"] == 0.5
    assert (np.abs(weights["w"]) == 1).all() == bool(left)


def results_of(path):
    """What ONNX Runtime and ONNX's evaluator make of a model, where they run it."""
    results = {}
    for name, judge in (("runtime", session), ("reference", ReferenceEvaluator)):
        try:
            with warnings.catch_warnings(action="ignore"):
                results[name] = np.asarray(judge(path).run(None, {})[0])
        except Exception:  # Their errors share no base class.
            continue
    return results


def test_folding_changes_no_runtimes_result():
    n = Net("edges", 21)
    for op, operands, attrs in LAYERS:
        names = ["" if x is None else n.const(x, x.dtype) for x in operands]
        n.output(n.op(op, *names, **attrs))
    imports = {"opset_imports": [helper.make_opsetid("", 21)], "ir_version": 10}
    onnx.save(helper.make_model(n.graph, **imports), "in.onnx")
    opt("-O", "in.onnx", "-o", "out.onnx")
    folded = {t.name: to_array(t) for t in onnx.load("out.onnx").graph.initializer}
    constants = {tensor.name: tensor for tensor in n.graph.initializer}
    compared = 0
    for node, output in zip(n.graph.node, n.graph.output):
        if output.name not in folded:
            continue
        stored = [constants[name] for name in node.input if name]
        single = helper.make_graph([node], "single", [], [output], stored)
        onnx.save(helper.make_model(single, **imports), "single.onnx")
        results = results_of("single.onnx")
        # The reference misplaces a MaxPool's padding, and slices as NumPy does, not as specified.
        if node.op_type in ("MaxPool", "Slice"):
            results.pop("reference", None)
        for judge, want in results.items():
            got = folded[output.name]
            want = want.astype(got.dtype)  # The reference widens some integer sums.
            rtol = 2e-3 if got.dtype == np.float16 else 1e-4
            np.testing.assert_allclose(
                got, want, rtol, 1e-5, strict=True, err_msg=f"{judge}: {node}"
            )
            compared += 1
    assert compared > 700


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("poison", [np.inf, np.nan])
def test_gemm_with_beta_zero_ignores_its_bias(poison, constant):
    n = Net("gemm")
    a, w = np.float32(n.rng.normal(size=(2, 3))), np.float32(n.rng.normal(size=(3, 2)))
    x = n.input(2, 3)
    y = n.op("Gemm", n.const(a) if constant else x, n.const(w), n.const([poison, 1]), beta=0.0)
    n.output(n.op("Add", y, n.const([1, 2])))
    explained(n, "-O", "--verify")
    assert op_counts("out.onnx") == ({} if constant else {"Gemm": 1})
    for path in ("in.onnx", "out.onnx"):
        assert_close(*run_on(path, {"x": a}).values(), a @ w + np.float32([1, 2]))


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin"])
@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.uint8, np.int32, np.int64])
def test_extreme_of_nothing(op, dtype):
    n = Net("nothing", 20, dtype)
    n.output(n.op(op, n.input(2, 0), n.ints(1), keepdims=0))
    onnx.save(n.model(), "in.onnx")
    bounds = (False, True) if dtype == np.bool_ else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    [got] = run_on("in.onnx", {"x": np.zeros((2, 0), dtype)}).values()
    assert_close(got, np.full(2, bounds[op == "ReduceMin"], dtype))
