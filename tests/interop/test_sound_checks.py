"""Checks reject wrong rewrites and no right ones, and say what they could not do."""

import json
import resource
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from judge import SANITIZED, assert_same_function, layers_of, load_json, op_counts, opt, run
from net import Net
from networks import save


def with_rule(n, rule, *flags, code=0):
    onnx.save(n.model(), "in.onnx")
    Path("r.json").write_text(json.dumps({"rules": [{"name": "r"} | rule]}))
    return opt("in.onnx", *flags, "--rules", "r.json", "-o", "out.onnx", code=code)


def within(megabytes):
    limit = (megabytes << 20,) * 2
    return (
        {} if SANITIZED else {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, limit)}
    )


@pytest.mark.parametrize("flags", [[], ["--verify"]])
@pytest.mark.parametrize(
    ("dtype", "through", "code"),
    [
        ("uint8", 3, 3),
        ("int8", 2, 3),
        ("uint16", 5, 3),
        ("int32", 5, 3),
        ("int64", 6, 3),
        ("uint8", 5, 0),
        ("int32", 7, 0),
    ],
)
def test_integers_cover_their_range(dtype, through, code, flags):
    n = Net("narrowed")
    n.output(n.op("Cast", n.input(1, 8, dtype=dtype), to=11))
    rule = {"match": "Cast(x, to=11)", "where": [f"x.dtype == '{dtype}'"]}
    with_rule(n, rule | {"replace": f"Cast(Cast(x, to={through}), to=11)"}, *flags, code=code)


def test_integers_keep_to_what_their_producer_gives():
    n = Net("classes")
    n.output(n.op("Cast", n.op("ArgMax", n.input(20, 100), axis=1), to=1))
    rule = {"match": "Cast(i, to=1)", "where": ["i.dtype == 'int64'"]}
    with_rule(n, rule | {"replace": "Cast(Cast(i, to=3), to=1)"})
    assert op_counts("out.onnx")["Cast"] == 2


@pytest.mark.parametrize(
    "reader",
    [
        lambda n, i: n.op("Gather", n.random(5, 4), i),
        lambda n, i: n.op("Gather", n.random(5, 4), n.op("Add", i, n.ints(3))),
        lambda n, i: n.op(
            "Cast",
            n.op("Div", n.const(np.arange(4), np.int64), n.op("Unsqueeze", i, n.ints(1))),
            to=1,
        ),
    ],
)
def test_integers_that_index_or_divide_are_valid(reader):
    n = Net("indices")
    y = reader(n, n.input(300, dtype=np.int64))
    n.output(n.bn(n.op("Gemm", y, n.random(4, 4)), 4))
    onnx.save(n.model(), "in.onnx")
    assert "Verification: passed\n" in opt("-O", "--verify", "in.onnx")


def flatten(n, x, *sizes):
    batch = n.op("Slice", n.op("Shape", x), n.ints(0), n.ints(1))
    return n.op("Reshape", x, n.op("Concat", batch, n.ints(*sizes), axis=0))


@pytest.mark.parametrize("declared", [["N", 5, 4, 4], [None] * 4, ["N", 5, 9, 9]])
@pytest.mark.parametrize(
    "tail",
    [
        lambda n, x: flatten(n, n.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]), 20),
        lambda n, x: n.op("Reshape", n.op("Flatten", x), n.ints(-1, 5, 16)),
        lambda n, x: n.op("Reshape", n.op("Unsqueeze", x, n.ints(0)), n.ints(1, 80)),
        lambda n, x: n.op("Add", n.op("Mul", x, n.const(1)), n.random(5, 4, 4)),
        lambda n, x: n.bn(n.op("Gemm", flatten(n, x, 80), n.random(80, 3)), 3),
    ],
)
def test_sizes_behind_an_unknown_operator(tail, declared):
    n = Net("unknown")
    unknown = n.op("Hardmax", n.conv(n.input("N", 3, 4, 4), (5, 3, 3, 3)))
    n.output(tail(n, unknown))
    model = n.model()
    model.graph.value_info.append(helper.make_tensor_value_info(unknown, 1, declared))
    onnx.save(model, "in.onnx")
    opt("-O", "--verify", "in.onnx", "--report", "report.json")
    verification = load_json("report.json")["verification"]
    assert verification["status"] == "passed_with_gaps"
    assert verification["rewrites"]


@pytest.mark.parametrize(
    ("replacement", "code"), [("Reshape(Relu(x), s)", 0), ("Reshape(x, s)", 3)]
)
def test_rule_behind_an_unknown_operator(replacement, code):
    n = Net("unknown")
    n.output(n.op("Relu", n.op("Reshape", n.op("Hardmax", n.input(1, 7, 5)), n.ints(1, 35))))
    said = with_rule(n, {"match": "Relu(Reshape(x, s))", "replace": replacement}, code=code)
    assert ("changes the result" in said) == bool(code)


def test_gaps_are_grouped_by_cause():
    n = Net("gaps")
    x = n.input(2, 3)
    for _ in range(40):
        x = n.op("Hardmax", x)
    n.output(n.op("Shrink", x))
    onnx.save(n.model(), "in.onnx")
    lines = opt("-O", "-q", "--verify", "in.onnx", "--report", "report.json").splitlines()
    assert [line.split(" (")[1] for line in lines] == [
        "Hardmax): it has no kernel; and 39 more like it",
        "Shrink): it has no kernel",
    ]
    assert len(load_json("report.json")["verification"]["gaps"]) == 41


@pytest.mark.parametrize("axes", ["DHW", [None] * 3])
def test_dynamic_volumes_are_checked_small(axes):
    n = Net("volume")
    y = n.op("Relu", n.conv_bn(n.input("N", 1, *axes), (32, 1, 3, 3, 3)))
    n.output(n.op("ConvTranspose", y, n.random(32, 16, 2, 2, 2), strides=[2] * 3))
    onnx.save(n.model(), "in.onnx")
    assert "Verification: passed\n" in opt("-O", "--verify", "in.onnx", **within(1000))


def constant_outputs(n, x):
    yield n.op("Mul", n.op("ReduceSum", n.op("Softmax", x, axis=1), n.ints(1)), n.const(3))
    normalized = n.op("InstanceNormalization", x, n.random(4), n.const([0] * 4))
    yield n.op("GlobalAveragePool", normalized)
    y = n.op("Add", n.op("Mul", x, n.const(0)), n.random(1, 4, 6, 6))
    for _ in range(12):
        y = n.conv_bn(y, (4, 4, 3, 3))
    yield n.op("Sin", n.op("Mul", y, n.const(9)))


@pytest.mark.parametrize("which", range(3))
def test_constant_output_raises_no_alarm(which):
    n = Net("constant")
    n.output(list(constant_outputs(n, n.conv_bn(n.input(1, 3, 6, 6), (4, 3, 3, 3))))[which])
    onnx.save(n.model(), "in.onnx")
    assert "Verification: passed\n" in opt("-O", "--verify", "in.onnx")


def test_wrong_constant_is_still_caught():
    n = Net("constant")
    n.output(n.op("Exp", n.op("Mul", n.input(2, 3), n.const(0))))
    rule = {"match": "Exp(Mul(x, 0))", "replace": "x * 0 + 1.001"}
    assert "changes the result" in with_rule(n, rule, code=3)


@pytest.mark.skipif(SANITIZED, reason="the sanitizer reserves more than any limit")
@pytest.mark.parametrize(("side", "advice"), [("S", "--input-shape"), (64, "without --verify")])
def test_out_of_memory_names_the_tensor(side, advice):
    n = Net("large")
    y = n.op("Resize", n.input(1, 8, side, side), "", n.const([1, 1, 256, 256]))
    n.output(y)
    onnx.save(n.model(), "in.onnx")
    said = opt("-O", "--verify", "in.onnx", code=1, **within(2000))
    assert f"out of memory for '{y}'" in said
    assert advice in said
    said = run("in.onnx", "--input-shape", "1x8x64x64", code=1, **within(2000))
    assert f"'{y}'" in said
    assert "--input-shape" in said


def halves(most):
    parts = [
        f"Conv(x, Slice(w, starts=[{a}], ends=[{b}], axes=[0]), ...c)"
        for a, b in (("0", "n"), ("n", "2 * n"))
    ]
    replace = ["n = w.shape[0] / 2", f"Concat({parts[0]}, {parts[1]}, axis=1)"]
    return {"match": "c:Conv(x, w)", "where": [f"w.shape[0] > {most}"], "replace": replace}


@pytest.mark.parametrize(("channels", "most"), [(16, 4), (2048, 1)])
def test_rule_that_ends_may_match_its_result(channels, most):
    n = Net("halves")
    n.output(n.conv(n.input(1, 1, 2, 2), (channels, 1, 1, 1)))
    with_rule(n, halves(most) | {"expect": channels // most - 1})
    assert op_counts("out.onnx")["Conv"] == channels // most
    assert_same_function("in.onnx", "out.onnx")


def test_each_piece_of_an_earlier_rule_may_be_cut_further():
    n = Net("pieces")
    n.output(n.conv(n.input(1, 1, 1, 1), (4352, 1, 1, 1)))
    Path("first.json").write_text(json.dumps({"rules": [{"name": "first"} | halves(68)]}))
    one = "Conv(x, Slice(w, starts=[0], ends=[1], axes=[0]), ...c)"
    rest = "Conv(x, Slice(w, starts=[1], ends=[w.shape[0]], axes=[0]), ...c)"
    with_rule(n, halves(1) | {"replace": f"Concat({one}, {rest}, axis=1)"}, "--rules", "first.json")
    assert op_counts("out.onnx")["Conv"] == 4352


@pytest.mark.parametrize(
    "replacement",
    [
        "Conv(x, w, ...c)",
        "Conv(x, w / 2, ...c) + Conv(x, w / 2, ...c)",
        "Slice(Conv(x, Concat(w, w, axis=0), ...c), starts=[0], ends=[w.shape[0]], axes=[1])",
    ],
)
def test_rule_that_does_not_end_is_stopped(replacement):
    n = Net("endless")
    n.output(n.conv(n.input(1, 4, 64, 64), (4, 4, 3, 3)))
    said = with_rule(n, {"match": "c:Conv(x, w)", "replace": replacement}, code=1)
    assert "rule 'r': it matches its own result, and has not come to an end" in said


@pytest.mark.parametrize(
    "flags", [["--fit"], ["--rules", "conv1x1-as-3x3", "--rules", "stem-space-to-depth"], []]
)
@pytest.mark.parametrize("kernel", [1, 6])
def test_library_rule_that_cannot_apply_is_skipped(kernel, flags):
    n = Net("unresolved")
    shape = (4, 3, kernel, kernel)
    n.output(n.conv(n.input("N", 3, "H", "W"), shape, auto_pad="SAME_UPPER", strides=[2, 2]))
    onnx.save(n.model(), "in.onnx")
    units = [{"name": "u", "op": "Conv", "kernel": [3]}]
    Path("t.json").write_text(json.dumps({"name": "t", "units": units}))
    opt("in.onnx", "--target", "t.json", *flags, "-o", "out.onnx")
    assert_same_function("in.onnx", "out.onnx", [{"x": (1, 3, 9, 8)}])
    assert op_counts("out.onnx") == {"Conv": 1}


@pytest.mark.parametrize(
    "rule",
    [
        {"match": "Relu(c:Conv(x, w, b?))", "replace": "Conv(x, w * 2, b, ...c)"},
        {"match": "Relu(x)", "replace": "Sigmoid(x)"},
        {"match": "Relu(x)", "replace": "Concat(x, x * 7, axis=1)"},
        {"match": "Tanh(x)", "replace": "x", "expect": 1},
    ],
)
def test_summary_after_a_failed_rule_is_true(rule):
    n = Net("failed")
    n.output(n.op("Relu", n.conv(n.input(1, 3, 5, 5), (4, 3, 3, 3))))
    onnx.save(n.model(), "in.onnx")
    opt("-O", "in.onnx", "-o", "fused.json")
    assert layers_of("fused.json") == ["Conv2D+relu"]
    Path("r.json").write_text(json.dumps({"rules": [{"name": "r"} | rule]}))
    opt("fused.json", "--rules", "r.json", "--report", "report.json", code=3)
    report = load_json("report.json")
    assert report["after"] == report["before"]
    assert (report["changes"], report["passes"][0]["rewrites"]) == ([], 0)


@pytest.mark.parametrize("reader", ["Conv", "Gemm"])
def test_each_layer_that_a_scale_moves_through_is_checked(reader):
    n = Net("moved")
    y = n.op("Relu", n.conv(n.input(1, 3, 6, 6), (4, 3, 1, 1), name="writer"), name="relu")
    y = n.op("Mul", y, n.const(np.reshape([3, 2, 0.5, 1], (4, 1, 1))), name="scaler")
    y = n.op("MaxPool", y, kernel_shape=[2, 2], name="pool")
    if reader == "Gemm":
        y = n.op(
            "Gemm", n.op("Flatten", y), n.random(100, 2), n.random(2), alpha=2.0, name="reader"
        )
    else:
        y = n.conv(y, (2, 4, 3, 3), name="reader")
    opt(save(n, y), "--fold-affine", "--verify", "--report", "report.json")
    checked = load_json("report.json")["verification"]["rewrites"]
    assert {"scaler", "pool", "reader"} <= {one["layer"] for one in checked}
    assert all(one["error"]["relative"] < 1e-5 for one in checked)
