"""Operators that a file defines, against NumPy. The files are the frozen ones of version 1."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from judge import ROOT, assert_close, layers_of, load_json, op_counts, opt, session
from net import Net
from test_formats import SCHEMA

FROZEN = ROOT / "tests/formats/v1"
OPERATORS = FROZEN / "circuit/operators.json"
MODEL = ROOT / "examples/operators/model.json"
X = np.random.default_rng(0).standard_normal((2, 3, 4, 4), np.float32)


def expected():
    centred = X - X.mean(1, keepdims=True)
    y = centred / np.sqrt(X.var(1, keepdims=True) + 0.01) * np.float32([0.5, 1, -2])[:, None, None]
    y = y * np.tanh(np.log1p(np.exp(y)))
    return y / (1 + np.exp(-1.702 * y))


def result_of(path):
    onnx.checker.check_model(path, full_check=True)
    return session(path).run(None, {"x": X})[0]


@pytest.mark.parametrize("operators", [OPERATORS, MODEL.with_name("operators.json")])
@pytest.mark.parametrize("opset", [11, 17, 21])
def test_saved_model_carries_its_definitions(opset, operators):
    Path("in.json").write_text(json.dumps(load_json(MODEL) | {"opset": opset}))
    assert "--ops" in opt("in.json", code=1)
    assert "Verification: passed\n" in opt(
        "--ops", operators, "-O", "in.json", "-o", "saved.json", "--verify"
    )
    assert layers_of("saved.json") == ["ChannelNorm", "Mish", "QuickGelu"]
    SCHEMA.validate(load_json("saved.json"))
    opt("saved.json", "-o", "again.json")
    assert Path("again.json").read_text() == Path("saved.json").read_text()

    opt("saved.json", "-o", "inline.onnx")
    opt("saved.json", "-o", "functions.onnx", "--keep-functions")
    assert not onnx.load("inline.onnx").functions
    assert op_counts("functions.onnx") == {"ChannelNorm": 1, "Mish": 1, "QuickGelu": 1}
    for path in ("inline.onnx", "functions.onnx"):
        assert_close(result_of(path), expected())


def test_frozen_model_with_definitions_and_a_fused_layer():
    opt(FROZEN / "custom-layers.json", "-o", "out.onnx")
    assert_close(result_of("out.onnx"), expected())


def test_frozen_rule_and_target_files():
    circuit = FROZEN / "circuit"
    flags = (
        "--rules",
        circuit / "rules.json",
        "--target",
        circuit / "target.json",
        "--require-target",
    )
    opt("--ops", OPERATORS, *flags, MODEL, "-o", "out.json")
    assert layers_of("out.json") == ["ChannelNorm", "TwoGates"]


def test_rule_can_introduce_an_operator():
    n = Net("gelu")
    x = n.input(2, 3, 4, 4)
    n.output(n.op("Mul", x, n.op("Sigmoid", n.op("Mul", x, n.const(1.5)))))
    onnx.save(n.model(), "in.onnx")
    for call, code in ("QuickGelu(x)", 3), ("QuickGelu(x, slope=k.value)", 0):
        rule = {"name": "gelu", "match": "Mul(x, Sigmoid(Mul(x, k)))", "replace": call}
        Path("rules.json").write_text(json.dumps({"rules": [rule]}))
        opt("--ops", OPERATORS, "--rules", "rules.json", "in.onnx", "-o", "out.json", code=code)
    assert load_json("out.json")["layers"][0]["attrs"] == {"slope": 1.5}
    assert [o["name"] for o in load_json("out.json")["operators"]] == ["QuickGelu"]


def test_operator_defines_an_unknown_onnx_node():
    node = helper.make_node("QuickGelu", ["x"], ["y"], domain="com.example", slope=2)
    x, y = (helper.make_tensor_value_info(name, 1, X.shape) for name in "xy")
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.example", 1)]
    graph = helper.make_graph([node], "g", [x], [y])
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), "in.onnx")
    opt("--ops", OPERATORS, "in.onnx", "-o", "out.onnx")
    assert_close(result_of("out.onnx"), X / (1 + np.exp(-2 * X)))


def test_namesake_is_not_taken_for_the_standard_operator():
    operator = {"name": "Relu", "inputs": ["x"], "body": "Neg(x)"}
    Path("ops.json").write_text(json.dumps({"operators": [operator]}))
    model = load_json(ROOT / "examples/passes/fuse-act.json")
    model["layers"][1] = {"name": "act", "type": "Relu", "inputs": ["conv"]}
    Path("in.json").write_text(json.dumps(model))
    opt("--ops", "ops.json", "-O", "in.json", "-o", "out.onnx")
    assert op_counts("out.onnx") == {"Conv": 1, "Neg": 1}


def test_mistakes():
    Path("ops.json").write_text(OPERATORS.read_text().replace("Softplus(x)", "Softplus(y)"))
    assert "ops.json: operator 'Mish': 'body': 'y' is not defined" in opt(
        "--ops", "ops.json", MODEL, code=1
    )
    Path("ops.json").write_text(OPERATORS.read_text().replace("1.702", "1.7"))
    assert "defined twice" in opt(
        "--ops", "ops.json", FROZEN / "custom-layers.json", "--ops", OPERATORS, code=1
    )
    Path("in.json").write_text(MODEL.read_text().replace("[3, 1, 1]", "[3]"))
    assert "layer 'norm' (ChannelNorm)" in opt("--ops", OPERATORS, "in.json", code=1)


def test_body_keeps_its_meaning_in_an_old_opset():
    """Before opset 13, Softmax spans all axes from `axis` on."""
    model = load_json(MODEL) | {"opset": 11, "tensors": {}}
    model["layers"] = [{"name": "gelu", "type": "Soft", "inputs": ["x"]}]
    for body, code in ("Softmax(x)", 0), ("Softmax(x, axis=1)", 1):
        model["operators"] = [{"name": "Soft", "inputs": ["x"], "body": body}]
        Path("in.json").write_text(json.dumps(model))
        opt("in.json", "-o", "out.onnx", code=code)
    assert_close(result_of("out.onnx"), np.exp(X) / np.exp(X).sum(-1, keepdims=True))
