"""--verify reads the written files back, and replaces nothing if they are another model."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from judge import ROOT, load_json, opt
from net import Net
from networks import save
from pausing import files_in, paused


def network(behind_a_gap):
    """Nothing after an unknown operator can be run."""
    n = Net("net")
    x = n.input(1, 8, 6, 6)
    y = n.op(
        "LeakyRelu", n.conv(x, (8, 8, 3, 3), weight=n.random(8, 8, 3, 3, name="w")), alpha=0.25
    )
    n.output(n.op("Sub", y, x))
    model = n.model()
    if behind_a_gap:
        model.graph.node.insert(0, helper.make_node("Mystery", ["x"], ["m"], domain="example"))
        model.graph.node[1].input[0] = "m"
        model.opset_import.append(helper.make_opsetid("example", 1))
    onnx.save(model, "in.onnx")
    return onnx.numpy_helper.to_array(model.graph.initializer[0])


def refusal(arguments, output, name, damage):
    """The files are finished when the folder for reading them back is made."""
    opt(*arguments, "-o", output, "--verify", "--no-dot")
    before = files_in()
    flags = ["-o", output, "--verify", "--no-dot", "--report", "r.json", "--emit-cpp", "c"]
    flags = flags if "--ops" in arguments else flags[:-2]
    with paused("/^rename", *arguments, *flags, when=1 if name == output else 2) as process:
        (path,) = Path().glob(f".ceras-*.tmp/{name}")
        good = path.read_bytes()
        assert damage(good) != good
        path.write_bytes(damage(good))
    assert process.returncode == 3, process.text
    assert "is not the verified model" in process.text
    report = load_json("r.json")
    assert (report["output"], report["verification"]["status"]) == (None, "failed")
    Path("r.json").unlink()
    assert files_in() == before
    return process.text


def edited(change):
    def damage(data):
        model = onnx.load_from_string(data)
        change(model, {node.op_type: node for node in model.graph.node})
        return model.SerializeToString()

    return damage


def swapped(old, new):
    return lambda data: data.replace(old.encode(), new.encode())


DAMAGE = [
    ("m.onnx", lambda data: data[:-40], "does not open"),
    ("m.onnx", edited(lambda m, n: n["Sub"].input.reverse()), "in place of"),
    ("m.onnx", edited(lambda m, n: n["LeakyRelu"].ClearField("attribute")), "attribute 'alpha'"),
    ("m.onnx", edited(lambda m, n: setattr(n["Sub"], "op_type", "Add")), "its type"),
    ("m.onnx", edited(lambda m, n: setattr(m.opset_import[0], "version", 16)), "another opset"),
    ("m.onnx", edited(lambda m, n: m.graph.output.append(m.graph.input[0])), "2 outputs"),
    ("m.json", swapped("0.25", "0.2500001"), "attribute"),
    ("m.json", swapped('"x"', '"z"'), "input 'x'"),
    ("m.json", lambda data: data[:-3], "does not open"),
]


@pytest.mark.parametrize("behind_a_gap", [False, True])
@pytest.mark.parametrize(("output", "damage", "cause"), DAMAGE)
def test_wrong_layers(output, damage, cause, behind_a_gap):
    network(behind_a_gap)
    assert cause in refusal(["-O", "in.onnx"], output, output, damage)


@pytest.mark.parametrize("behind_a_gap", [False, True])
@pytest.mark.parametrize(
    ("output", "name", "cause"),
    [
        ("m.onnx", "m.onnx", "weight 'w' differs"),
        ("m.onnx", "m.onnx.data", "weight 'w' differs"),
        ("m.json", "m.safetensors", "is damaged"),
    ],
)
def test_one_wrong_bit(output, name, cause, behind_a_gap):
    last = network(behind_a_gap).tobytes()[-4:]
    arguments = ["-O", "in.onnx", "--weights", "inline" if name == output else "external"]
    flipped = bytes([last[0] ^ 1]) + last[1:]
    assert cause in refusal(arguments, output, name, lambda data: data.replace(last, flipped))


def test_wrong_definition_shows_in_the_numbers():
    """The layers are the same; what one of them means is not."""
    operator = {"name": "Twice", "inputs": ["x"], "body": "Mul(x, 2.5)"}
    Path("ops.json").write_text(json.dumps({"operators": [operator]}))
    model = {
        "format": "ceras",
        "inputs": [{"name": "x", "shape": [1, 4]}],
        "outputs": ["y"],
        "layers": [{"name": "y", "type": "Twice", "inputs": ["x"]}],
    }
    Path("in.json").write_text(json.dumps(model))
    text = refusal(["in.json", "--ops", "ops.json"], "m.json", "m.json", swapped("2.5", "2.6"))
    assert "output 'y' differs" in text


@pytest.mark.parametrize("weights", ["inline", "external"])
@pytest.mark.parametrize("output", ["m.onnx", "m.json"])
@pytest.mark.parametrize(
    "source", sorted(ROOT.glob("tests/formats/v1/*.json")), ids=lambda p: p.stem
)
def test_right_file_passes(source, output, weights):
    functions = ["--keep-functions"] if weights == "external" else []
    opt(source, "-o", output, "--verify", "--weights", weights, *functions)


@pytest.mark.parametrize("output", ["m.onnx", "m.json"])
def test_unusual_numbers_pass(output):
    n = Net("unusual")
    bits = np.uint32([0xFFC00000, 0x7FC00001, 0x7F800000, 0x80000000, 1])
    y = n.op("LeakyRelu", n.add(n.input(5), n.const(bits.view(np.float32))), alpha=float("nan"))
    opt(save(n, y), "-o", output, "--verify")
