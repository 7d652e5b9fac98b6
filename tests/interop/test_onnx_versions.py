"""Models from the newest onnx package, and from ones still to come."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

from judge import ROOT, assert_close, layers_of, load_json, op_counts, opt, run, run_on
from net import Net

NEWEST = onnx.defs.onnx_opset_version()


def conv_block(opset):
    n = Net("block", opset)
    n.output(n.op("Relu", n.conv_bn(n.input(1, 3, 6, 6), (4, 3, 3, 3))))
    return n.model()


def assert_reference_agrees(model, *paths):
    """ONNX Runtime lags behind the newest opset, so ONNX's own evaluator judges."""
    rng = np.random.default_rng(0)
    feed = {
        i.name: rng.standard_normal([d.dim_value for d in i.type.tensor_type.shape.dim], np.float32)
        for i in model.graph.input
    }
    [want] = ReferenceEvaluator(model).run(None, feed)
    for path in paths:
        assert_close(*run_on(path, feed).values(), want)
        if path.endswith(".onnx"):
            onnx.checker.check_model(path, full_check=True)
            assert_close(ReferenceEvaluator(path).run(None, feed)[0], want)


def test_signatures_are_those_of_the_installed_onnx():
    made = subprocess.check_output([sys.executable, ROOT / "scripts/signatures.py"], text=True)
    assert made == (ROOT / "lib/ops/signatures.inc").read_text()


@pytest.mark.parametrize("opset", range(25, NEWEST + 1))
def test_new_opsets_are_optimized_and_run(opset):
    model = conv_block(opset)
    model.ir_version = onnx.IR_VERSION
    onnx.save(model, "in.onnx")
    assert "warning" not in opt("-O", "--verify", "in.onnx", "-o", "out.json")
    assert layers_of("out.json") == ["Conv2D+relu"]
    opt("out.json", "-o", "out.onnx")
    assert_reference_agrees(model, "out.json", "out.onnx")


@pytest.mark.parametrize(
    ("shape", "trans_a", "bias"),
    [
        ((4,), 0, (4,)),
        ((4,), 1, ()),
        ((2, 4, 4), 0, (4,)),
        ((2, 4, 4), 1, (4, 1)),
        ((2, 4, 3, 4), 0, (1, 1, 4)),
    ],
)
def test_gemm_of_any_rank(shape, trans_a, bias):
    """Axis 1 has as many entries as the result has columns, so a fold along it would fit."""
    n = Net("gemm", 29)
    y = n.op("Gemm", n.input(*shape), n.random(4, 4), n.random(*bias), transA=trans_a, transB=1)
    n.output(n.bn(y, 4) if len(shape) > 1 else n.op("Mul", y, n.random(4)))
    onnx.save(model := n.model(), "in.onnx")
    opt("-O", "--rules", "gemm-as-conv", "--verify", "in.onnx", "-o", "out.onnx")
    assert op_counts("out.onnx") == op_counts("in.onnx")
    assert_reference_agrees(model, "out.onnx")

    model.opset_import[0].version = 28
    onnx.save(model, "old.onnx")
    assert "must have rank 2" in opt("old.onnx", code=1)


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_space_to_depth_mode(mode):
    n = Net("blocks", 28)
    n.output(n.op("SpaceToDepth", n.input(1, 3, 4, 6), blocksize=2, mode=mode))
    onnx.save(model := n.model(), "in.onnx")
    opt("-O", "in.onnx", "-o", "out.json")
    assert_reference_agrees(model, "out.json")


@pytest.mark.parametrize("stash_type", [1, 10])
def test_range_of_halves(stash_type):
    n = Net("range", 27, np.float16)
    n.output(n.op("Range", n.const(1), n.const(4100), n.const(1), stash_type=stash_type))
    onnx.save(n.model(), "in.onnx")
    opt("-O", "in.onnx", "-o", "out.onnx")
    assert op_counts("out.onnx")["Range"] == (stash_type != 1)
    if stash_type == 1:
        [folded] = onnx.load("out.onnx").graph.initializer
        assert_close(onnx.numpy_helper.to_array(folded), np.float16(np.arange(1, 4100)))


@pytest.mark.parametrize("raw", [False, True])
def test_six_bit_floats_are_kept(raw):
    dtype = helper.tensor_dtype_to_np_dtype(onnx.TensorProto.FLOAT6E2M3)
    numbers = np.array([0.5, -1.25, 7.5, 0, 3], dtype)
    n = Net("six", 28)
    n.graph.initializer.append(
        helper.make_tensor("w", onnx.TensorProto.FLOAT6E2M3, [5], numbers, raw=raw)
    )
    n.output(n.op("Add", n.input(5), n.op("Cast", "w", to=1)))
    onnx.save(n.model(), "in.onnx")
    opt("-O", "in.onnx", "-o", "out.json")
    opt("out.json", "-o", "out.onnx")
    [kept] = onnx.load("out.onnx").graph.initializer
    assert onnx.numpy_helper.to_array(kept).tolist() == numbers.tolist()


def test_newer_ir_version_keeps_what_is_not_known():
    model = conv_block(17)
    model.ir_version = onnx.IR_VERSION + 1
    model.graph.initializer.add(name="odd", data_type=40, dims=[3], raw_data=b"12345")
    model.graph.node.append(helper.make_node("Use", ["odd"], ["used"], domain="example"))
    field = b"\xfa\x07\x03new"
    Path("in.onnx").write_bytes(model.SerializeToString() + field)
    assert f"IR version is {model.ir_version}" in opt("-O", "in.onnx", "-o", "out.json")
    opt("out.json", "-o", "out.onnx")
    result = onnx.load("out.onnx")
    assert result.ir_version == model.ir_version
    assert field in Path("out.onnx").read_bytes()
    assert model.graph.initializer[-1] in result.graph.initializer
    assert op_counts("out.onnx") == {"Conv": 1, "Relu": 1, "Use": 1}

    model.ir_version -= 1
    onnx.save(model, "in.onnx")
    assert "tensor 'odd': its element type, number 40" in opt("in.onnx", code=1)


@pytest.mark.parametrize("flags", [["-O", "--verify"], ["--rules", "conv1x1-as-3x3"], []])
def test_newer_opset_is_kept_as_it_is(flags):
    model = conv_block(NEWEST)
    model.opset_import[0].version += 1
    onnx.save(model, "in.onnx")
    opt(*flags, "in.onnx", "-o", "out.json", "--report", "report.json")
    assert f"opset is {NEWEST + 1}" in load_json("report.json")["warnings"][0]
    opt("out.json", "-o", "out.onnx")
    assert op_counts("out.onnx") == op_counts("in.onnx")
    assert onnx.load("out.onnx").opset_import == model.opset_import
    assert "warning" in run("out.onnx")
    assert_reference_agrees(conv_block(NEWEST), "out.json")
