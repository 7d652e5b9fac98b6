"""Placement on a circuit, --fit, and the tutorial."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from judge import PROGRAM, ROOT, assert_same_function, layers_of, load_json, opt
from net import Net
from networks import small_cnn

ULTRA96 = ROOT / "examples/targets/ultra96-conv.json"
RELU_3X3 = ROOT / "examples/targets/relu-3x3.json"


def place(n, target, *flags, code=0):
    onnx.save(n.model(), "in.onnx")
    opt(*flags, "in.onnx", "--target", target, "-o", "out.json", "--report", "r.json", code=code)
    return load_json("r.json")["placement"]


def conv(n, x, k=3, *weight, **attrs):
    return n.conv(x, (4, 4, k, k), *weight, **attrs)


def test_branching_graph():
    n = Net("branches")
    x = n.input("batch", 4, 8, 8)
    shared = conv(n, x)
    joined = n.add(n.op("HardSwish", conv(n, shared, 1)), conv(n, x, 5))
    n.output(n.op("Flatten", joined), n.op("HardSwish", shared))
    placement = place(n, ULTRA96)
    assert [(layer["type"], layer["unit"]) for layer in placement["layers"]] == [
        ("Conv2D", "conv_engine"),
        ("Conv2D", "conv_engine"),
        ("HardSwish", "conv_engine"),
        ("Conv2D", "cpu"),
        ("Add", "conv_engine"),
        ("Flatten", "free"),
        ("HardSwish", "cpu"),
    ]
    assert placement["layers"][3]["reason"] == "kernel 5 is not in [1, 3]"
    assert placement["mac_share"] == pytest.approx(10 / 35)
    # In: x and the 5x5's result. Out: the shared result and the first output.
    assert sorted(t["to"] for t in placement["transfers"]) == ["circuit", "circuit", "cpu", "cpu"]
    assert placement["transfer_bytes"] == 4 * 1024
    # The jobs move five images, and 160 weights.
    assert placement["bus_bytes"] == 5 * 1024 + 4 * 160
    assert placement["estimate"]["circuit_ms"] == pytest.approx(10 * 16 * 64 / 256 / 200e3)
    assert placement["estimate"]["transfer_ms"] == pytest.approx(placement["bus_bytes"] / 800e3)
    assert Path("out.dot").read_text().count("#f8c9c0") == 2


@pytest.mark.parametrize("flags", [[], ["--fuse-act"]])
def test_activation_that_the_unit_lacks_is_never_dropped(flags):
    n = Net("tanh")
    n.output(n.op("Tanh", conv(n, n.input(1, 4, 8, 8))))
    layers = place(n, ULTRA96, *flags, "--require-target", code=4)["layers"]
    assert [(layer["type"], layer["unit"]) for layer in layers] == [
        ("Conv2D", "conv_engine"),
        ("Tanh", "cpu"),
    ]
    assert sorted(os.listdir()) == ["in.onnx", "out.dot", "r.json"]


@pytest.mark.parametrize(
    ("limit", "reason"),
    [
        ({"kernel": [1, 3]}, "kernel 1x3 is not in [1, 3]"),
        ({"kernel": [[1, 3]], "group": ["depthwise"], "pad": {"max": 1}}, None),
        ({"group": 1}, "group 4 is not in [1]"),
        ({"in_channels": {"max": 3}}, "in_channels 4 is above 3"),
        ({"out_channels": {"multiple_of": 8}}, "out_channels 4 is not a multiple of 8"),
        ({"width": {"min": 1}}, "its width is not known"),
        ({"then": [["Relu"]]}, "the layers after it are no chain that 'u' runs"),
    ],
)
def test_limits(limit, reason):
    n = Net("limits")
    n.output(n.conv(n.input(1, 4, 8, "w"), (4, 1, 1, 3), group=4))
    Path("t.json").write_text(json.dumps({"units": [{"name": "u", "op": "Conv2D", **limit}]}))
    assert place(n, "t.json")["layers"][0].get("reason") == reason


def test_fit_applies_only_what_moves_work():
    n = Net("fit")
    y = n.op("Relu", conv(n, n.input(1, 4, 8, 8), 1))
    y = conv(n, y, 1, n.input(4, 4, 1, 1, name="w"))  # No rule rewrites weights that are an input.
    y = n.op("MaxPool", y, kernel_shape=[5, 5], pads=[2] * 4)
    n.output(n.op("Gemm", n.op("Flatten", n.op("GlobalAveragePool", y)), n.random(4, 3)))
    hints = [layer.get("hint") for layer in place(n, RELU_3X3, "-O")["layers"] if layer["macs"]]
    assert hints[:2] == ["conv1x1-as-3x3", None]
    assert place(n, RELU_3X3, "-O", "--fit")["fitted"] == {"conv1x1-as-3x3": 2, "gemm-as-conv": 1}
    opt("out.json", "-o", "out.onnx")
    assert_same_function("in.onnx", "out.onnx")


def test_approximate_rules_need_permission():
    n = Net("swish")
    y = conv(n, n.input(1, 4, 8, 8))
    n.output(n.op("Mul", y, n.op("Sigmoid", y)))
    flags = "-O", "--fit", "--require-target"
    assert place(n, RELU_3X3, *flags, code=4)["layers"][1]["hint"] == "swish-to-relu"
    assert place(n, RELU_3X3, *flags, "--allow-approximate")["fitted"] == {"swish-to-relu": 1}
    assert layers_of("out.json") == ["Conv2D+relu"]


def test_mistakes():
    model = ROOT / "examples/passes/fuse-bn.json"
    assert "--target" in opt(model, "--fit", code=2)
    Path("t.json").write_text(ULTRA96.read_text().replace('"stride"', '"strides"'))
    assert "t.json: unit 'conv_engine': unknown key 'strides'; did you" in opt(
        model, "--target", "t.json", code=1
    )
    Path("t.json").write_text(ULTRA96.read_text().replace('"MaxPool"', '"MaxPol"'))
    assert "did you mean 'MaxPool'" in opt(model, "--target", "t.json", "--quiet")


def follow_tutorial(without=None):
    """Run its commands in the current folder, and check the results and what it quotes."""
    Path("examples").symlink_to(ROOT / "examples")
    blocks = re.findall(r"```(\w*)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    steps = [text for kind, text in blocks if kind == "sh" and not (without and without in text)]
    environment = os.environ | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
    command = ["bash", "-ec", "".join(steps)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert [text for kind, text in blocks if not kind and text not in done.stderr] == []

    assert load_json("work/vectors/manifest.json")["jobs"]
    placement = load_json("work/report.json")["placement"]
    left = [layer for layer in placement["layers"] if layer["unit"] == "cpu"]
    assert placement["mac_share"] == 1
    assert list(Path("work/drawn").glob("*.png"))
    assert all(layer["reason"] for layer in left)
    assert max(job["bytes"] for job in placement["jobs"]) <= 512 << 10


def test_tutorial():
    follow_tutorial()


def test_a_float_circuit_with_a_rule_of_ones_own():
    subprocess.run([sys.executable, ROOT / "examples/small_yolo.py", "small.json"], check=True)
    flags = ["-O", "--hard-swish", "small.json", "--target", "ultra96-conv"]
    assert "kernel 5 is not in [3]; try pool5-as-pool3" in opt(*flags)
    opt(*flags, "--fit", "--verify", "-o", "fitted.json", "--report", "report.json")
    placement = load_json("report.json")["placement"]
    assert {"stem-space-to-depth": 1, "pool5-as-pool3": 3}.items() <= placement["fitted"].items()
    left = {layer["type"] for layer in placement["layers"] if layer["unit"] == "cpu"}
    assert placement["mac_share"] == 1 and not {"Conv2D", "MaxPool"} & left

    opt("--rules", ROOT / "examples/rules/residual.json", "fitted.json", "-o", "final.json")
    assert "ResidualConv" in layers_of("final.json")
    opt("final.json", "-o", "final.onnx")
    opt("--hard-swish", "small.json", "-o", "reference.onnx")
    assert_same_function("reference.onnx", "final.onnx")


def test_fit_passes_over_rules_that_move_nothing():
    """Hard-Swish would make one CPU layer of two, but only ReLU is on this circuit."""
    n = Net("spelled")
    y = conv(n, n.input(1, 4, 8, 8))
    n.output(n.op("Mul", y, n.op("Sigmoid", y)))
    assert place(n, RELU_3X3, "--fit", "--allow-approximate")["fitted"] == {"swish-to-relu": 1}


def test_fused_layer_must_be_a_chain():
    n = Net("sideways")
    x = n.input(1, 4, 8, 8)
    n.output(n.add(conv(n, x), n.op("HardSwish", x)))
    rule = {"name": "r", "match": "Add(Conv(x, w), HardSwish(y))", "fuse": "Both"}
    Path("rules.json").write_text(json.dumps({"rules": [rule]}))
    (layer,) = place(n, ULTRA96, "--rules", "rules.json")["layers"]
    assert (layer["unit"], layer["reason"]) == ("cpu", "the layers inside it are not one chain")


@pytest.mark.parametrize("key", ["name", "units", "cpu", "arithmetic"])
def test_value_of_the_wrong_kind_names_its_key_once(key):
    Path("t.json").write_text(json.dumps({"units": [{"name": "e", "op": "Conv"}], key: None}))
    assert opt(small_cnn(), "--target", "t.json", code=1).count(f"'{key}': ") == 1
