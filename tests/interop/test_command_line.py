"""Flags, the summary, the report, --verify and DOT."""

import json
import os
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnx import helper

from judge import ROOT, layers_of, load_json, op_counts, opt
from net import Net

EXAMPLE = ROOT / "examples/passes/fuse-bn.json"
DIGITS = ROOT / "examples/digits/digits.json"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no model"),
        (["--fuse-nb", EXAMPLE], "did you mean '--fuse-bn'"),
        (["--verfy", EXAMPLE], "did you mean '--verify'"),
        ([EXAMPLE, "out.json"], "after -o"),
        ([EXAMPLE, "-o", "out.txt"], ".json or .onnx"),
        ([EXAMPLE, "-o"], "--output"),
        ([EXAMPLE, "--weights", "extern"], "did you mean 'external'"),
        ([EXAMPLE, "--input-shape", "x=1xx8"], "NAME=1x3x224x224"),
        ([EXAMPLE, "--dot", "a.dot", "--no-dot"], "contradict"),
    ],
)
def test_bad_usage(arguments, cause):
    assert cause in opt(*arguments, code=2)
    assert not os.listdir()


def test_every_listed_pass_has_a_flag_an_example_and_a_section():
    flags = [line.split()[0] for line in opt("--list-passes").splitlines()]
    examples = [f"--{p.stem}" for p in ROOT.glob("examples/passes/*.json")]
    assert sorted(flags) == sorted(
        [*examples, "--quantize", "--recover"]
    )  # They learn from examples/digits.
    for flag in flags:
        assert flag in opt("--help")
        assert f"## `{flag}`" in (ROOT / "docs/passes.md").read_text()
    assert re.fullmatch(r"ceras-opt \d+\.\d+\.\d+\n", opt("--version"))


@pytest.mark.parametrize(
    ("flags", "layers"),
    [
        ("", ["BatchNormalization", "Conv2D", "Relu"]),
        ("--fuse-act --fuse-bn", ["Conv2D", "Relu"]),
        ("--fuse-bn --fuse-act", ["Conv2D+relu"]),
        ("--fuse-act --fuse-bn --fuse-act", ["Conv2D+relu"]),
    ],
)
def test_passes_run_in_the_order_given(flags, layers):
    opt(*flags.split(), EXAMPLE, "-o", "out.json")
    assert layers_of("out.json") == layers


def test_nothing_folds_through_a_fused_activation():
    n = Net("fused")
    n.output(n.op("Tanh", n.bn(n.op("Relu", n.conv(n.input(1, 2, 4, 4), (2, 2, 1, 1))), 2)))
    onnx.save(n.model(), "in.onnx")
    text = opt("--fuse-act", "--fuse-bn", "in.onnx", "-o", "out.json", "--explain", "--quiet")
    assert re.search(
        r"fuse-bn: 'batchn\w+': 'conv_1' ends in an activation \[fused-activation", text
    )
    assert layers_of("out.json") == ["BatchNormalization", "Conv2D+relu", "Tanh"]


def test_summary_and_report():
    summary = opt("-O", EXAMPLE, "-o", "out.json", "--report", "report.json")
    assert re.search(r"Layers +3 +1\n", summary)
    assert re.search(r"BatchNormalization +1 +-\n", summary)
    report = load_json("report.json")
    assert (report["before"]["parameters"], report["after"]["parameters"]) == (10, 4)
    assert report["before"]["macs"] == report["after"]["macs"] == 2 * 8 * 8
    assert {p["name"]: p["rewrites"] for p in report["passes"] if p["rewrites"]} == {
        "fuse-bn": 1,
        "fuse-act": 1,
    }
    assert report["changes"] == [
        {"layer": "conv", "type": "Conv2D", "pass": "fuse-act", "from": ["act", "bn", "conv"]}
    ]
    assert opt("-O", EXAMPLE, "-o", "out.json", "--quiet") == ""


def test_same_input_gives_same_bytes():
    def run():
        opt("-O", DIGITS, "-o", "a.json", "--weights", "external", "--verify", "--report", "r.json")
        return {path.name: path.read_bytes() for path in Path().iterdir()}

    first = run()
    assert sorted(first) == ["a.dot", "a.json", "a.safetensors", "r.json"]
    assert run() == first


def test_diagnostics_never_replace_a_model():
    opt(EXAMPLE, "-o", "in.json", "--no-dot")
    assert "destroy" in opt("in.json", "--report", "in.json", code=1)
    assert "two different files" in opt("in.json", "-o", "out.json", "--report", "out.json", code=1)
    assert "gone/r.json" in opt("in.json", "-o", "out.json", "--report", "gone/r.json", code=1)
    assert os.listdir() == ["in.json"]


def test_input_shape():
    n = Net("dynamic")
    x = n.input("batch", 2, "height", 4)
    n.output(n.op("Div", x, n.op("Cast", n.op("Size", x), to=1)))
    onnx.save(n.model(), "in.onnx")
    opt("-O", "in.onnx", "-o", "out.onnx", "--input-shape", "x=3x2x5x4", "--verify")
    assert op_counts("out.onnx") == {"Div": 1}
    graph = onnx.load("out.onnx").graph
    assert onnx.numpy_helper.to_array(graph.initializer[0]) == 120
    for value in (graph.input[0], graph.output[0]):
        assert [dim.dim_value for dim in value.type.tensor_type.shape.dim] == [3, 2, 5, 4]
    assert "cannot become" in opt("in.onnx", "--input-shape", "x=3x2x5", code=1)
    assert "no input 'images'" in opt("in.onnx", "--input-shape", "images=3x2x5x4", code=1)


def test_samples():
    images = np.load(DIGITS.with_name("samples.npz"))["image"]
    np.save("one.npy", images[0].astype(np.float64))
    np.save("columns.npy", np.asfortranarray(images[:3, None]))
    np.save("wrong.npy", images[:, :, :7])
    np.save("objects.npy", np.array([{}]), allow_pickle=True)
    for name, count in ("one.npy", 2), ("columns.npy", 3):
        opt("-O", DIGITS, "--samples", name, "--report", "r.json")
        verification = load_json("r.json")["verification"]
        assert (verification["status"], verification["samples"]) == ("passed", count)
    assert "does not fit" in opt("-O", DIGITS, "--samples", "wrong.npy", code=1)
    assert "dtype" in opt("-O", DIGITS, "--samples", "objects.npy", code=1)


def test_approximation_is_reported_for_each_layer_and_output():
    source = ROOT / "examples/passes/hard-swish.json"
    opt("--hard-swish", source, "-o", "out.json", "--verify", "--report", "r.json")
    assert layers_of("out.json") == ["Conv2D+hard_swish"]
    verification = load_json("r.json")["verification"]
    (layer,) = (r for r in verification["rewrites"] if r["approximate"])
    assert layer["layer"] == "conv"
    assert 0.01 < layer["error"]["relative"] < 0.2
    # The two functions are at most 0.143 apart.
    assert 0.05 < verification["outputs"][0]["approximation_error"]["max_abs"] < 0.143


def test_gap_is_listed_while_rewrites_are_checked():
    n = Net("gap")
    n.output(n.conv_bn(n.op("Hardmax", n.input(1, 3, 5, 5)), (4, 3, 3, 3)))
    onnx.save(n.model(), "in.onnx")
    text = opt("-O", "in.onnx", "-o", "out.onnx", "--verify", "--quiet", "--report", "r.json")
    assert "not checked: layer 'hardmax_0' (Hardmax)" in text
    verification = load_json("r.json")["verification"]
    assert verification["status"] == "passed_with_gaps"
    assert verification["outputs"][0]["error"] is None
    assert [r["pass"] for r in verification["rewrites"] if r["error"]] == ["fuse-bn"]


def test_unchecked_rewrite_is_never_a_pass():
    n = Net("unchecked")
    body = [helper.make_node("Hardmax", ["a"], ["b"])]
    n.functions.append(
        helper.make_function("local", "F", ["a"], ["b"], body, [helper.make_opsetid("", 17)])
    )
    n.output(n.op("F", n.input(1, 3, 5, 5), domain="local"))
    onnx.save(n.model(), "in.onnx")
    text = opt("-O", "in.onnx", "-o", "out.onnx", "--verify", code=3)
    assert "not checked: pass 'simplify' at layer 'f_0'" in text
    assert sorted(os.listdir()) == ["in.onnx", "out.dot"]


def test_old_opsets_pass_through_with_a_warning():
    n = Net("older", opset=6)
    n.output(n.conv_bn(n.input(1, 2, 4, 4), (2, 2, 1, 1)))
    onnx.save(n.model(), "in.onnx")
    assert "opset is 6" in opt("-O", "in.onnx", "-o", "out.onnx", "--quiet")
    assert op_counts("out.onnx") == op_counts("in.onnx")


def drawn_text(dot):
    svg = subprocess.run(["dot", "-Tsvg", dot], capture_output=True, check=True)
    assert svg.stderr == b""
    return [t.text.strip() for t in ElementTree.fromstring(svg.stdout).findall(".//{*}text")]


def test_dot_shows_shapes_geometry_and_changes():
    opt("--repvgg", "--fuse-act", DIGITS, "-o", "out.json", "--dot-before", "before.dot")
    text = drawn_text("out.dot")
    times = "\N{MULTIPLICATION SIGN}"
    assert {f"3{times}3, stride 2, pad 1", "+ relu", times.join(["batch", "16", "4", "4"])} <= set(
        text
    )
    assert not [line for line in text if "weight" in line]
    coloured = [Path(name).read_text().count("#ffe2a8") for name in ("before.dot", "out.dot")]
    assert coloured == [28, 4]


@pytest.mark.parametrize(
    "name", ['a"]; x [label="b', "<b>&amp;</b>", "back\\N\\", "畳み込み", "[]"]
)
def test_names_stay_text_in_dot(name):
    Path("in.json").write_text(EXAMPLE.read_text().replace('"conv"', json.dumps(name)))
    opt("-O", "in.json", "--dot", "after.dot", "--dot-before", "before.dot")
    assert name in drawn_text("after.dot")
    assert name in drawn_text("before.dot")
