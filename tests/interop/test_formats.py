"""Both formats, in both directions."""

import json
import shutil
from pathlib import Path

import jsonschema
import numpy as np
import onnx
import pytest
from safetensors.numpy import load_file, save_file

from judge import ROOT, assert_close, assert_same_function, load_json, opt, run_on, session
from kitchen_sink import canonical, kitchen_sink
from net import Net

SCHEMA = jsonschema.Draft202012Validator(load_json(ROOT / "docs/ceras.schema.json"))
EXAMPLE = ROOT / "examples/passes/fuse-bn.json"
FROZEN = ROOT / "tests/formats/v1"


@pytest.mark.parametrize("weights", ["inline", "external"])
def test_nothing_is_lost(weights):
    onnx.save(kitchen_sink(), "in.onnx")
    opt("in.onnx", "-o", "direct.onnx")
    opt("in.onnx", "-o", "middle.json", "--weights", weights)
    opt("middle.json", "-o", "back.onnx")
    SCHEMA.validate(load_json("middle.json"))
    for result in ("direct.onnx", "back.onnx"):
        assert canonical(onnx.load(result)) == canonical(kitchen_sink())


@pytest.mark.parametrize("name", ["sink-inline.json", "sink-external.json"])
def test_frozen_version_1_opens_whole(name):
    opt(FROZEN / name, "-o", "out.onnx")
    assert canonical(onnx.load("out.onnx")) == canonical(kitchen_sink())


def test_frozen_hand_written_model_keeps_its_meaning():
    opt(FROZEN / "hand-written.json", "-o", "out.onnx")
    onnx.checker.check_model("out.onnx", full_check=True)
    x = np.float32([[[[1, -2], [3, 4]]], [[[-5, 6], [0, 8]]]])
    conv = x * np.float32([0.5, -1.5]).reshape(2, 1, 1)
    act = np.clip(np.where(conv < 0, 0.3 * conv, conv) + 3, 0, 6)
    dense = act.mean((2, 3)) @ np.float32([[1, 2], [3, -4], [0.5, 0]]).T + np.float32([1, 0, -1])
    assert_close(session("out.onnx").run(None, {"x": x})[0], dense / (1 + np.exp(-dense)))


def test_frozen_version_2_keeps_its_integers():
    """By hand: conv 3 0 5 7, add 6 0 15 28, mean 12, pool 3 22, rescale 6 63, dense -6 -49."""
    frozen = FROZEN.with_name("v2") / "integers.json"
    SCHEMA.validate(load_json(frozen))
    opt(frozen, "-o", "out.json")
    for model in (frozen, "out.json"):
        y = run_on(model, {"x": np.float32([[[[1, -1], [2, 9]]]])})["y"]
        assert y.ravel().tolist() == [-1.5, -12.25]


@pytest.mark.parametrize(
    "path", [*ROOT.glob("examples/[dp]*/*.json"), *FROZEN.glob("*.json")], ids=str
)
def test_schema_accepts(path):
    SCHEMA.validate(load_json(path))


def test_schema_refuses_a_misspelt_key():
    model = load_json(EXAMPLE)
    model["layers"][0]["input"] = []
    assert not SCHEMA.is_valid(model)


def large_model():
    n = Net("large")
    n.output(n.conv_bn(n.input(1, 48, 5, 5), (48, 48, 3, 3)))
    return n.model()


def test_large_weights_go_to_a_safetensors_file():
    model = large_model()
    onnx.save(model, "in.onnx")
    opt("in.onnx", "-o", "out.json")
    assert load_json("out.json")["weights"] == "out.safetensors"
    stored = load_file("out.safetensors")
    for tensor in model.graph.initializer:
        np.testing.assert_array_equal(stored[tensor.name], onnx.numpy_helper.to_array(tensor))


def test_weights_file_from_another_tool():
    model = load_json(EXAMPLE)
    tensors = model.pop("tensors")
    save_file(
        {k: np.float32(t["data"]).reshape(t["shape"]) for k, t in tensors.items()}, "w.safetensors"
    )
    Path("in.json").write_text(json.dumps(model | {"weights": "w.safetensors"}))
    opt("in.json", "-o", "got.onnx")
    opt(EXAMPLE, "-o", "want.onnx")
    assert Path("got.onnx").read_bytes() == Path("want.onnx").read_bytes()


def test_external_data_output():
    onnx.save(large_model(), "in.onnx")
    for flags in (["--fuse-bn"], []):  # The second run replaces a pair.
        opt(*flags, "in.onnx", "-o", "out.onnx", "--weights", "external", "--no-dot")
        assert_same_function("in.onnx", "out.onnx")
        assert sorted(p.name for p in Path().iterdir()) == ["in.onnx", "out.onnx", "out.onnx.data"]


def test_format_is_recognized_by_content():
    shutil.copy(EXAMPLE, "really-json.onnx")
    opt("really-json.onnx", "-o", "out.json")
    assert load_json("out.json")["tensors"] == load_json(EXAMPLE)["tensors"]


def test_unpacked_and_packed_repeated_fields():
    """onnx.proto leaves dims unpacked and packs float_data. Writers may do either."""
    n = Net("fields")
    n.output(n.add(n.input(2), n.const([1, 2], name="w")))
    model = n.model()
    onnx.save(model, "want.onnx")
    del model.graph.initializer[:]
    one, two = (b"\x25" + np.float32(v).tobytes() for v in (1, 2))
    tensor = b"\x0a\x01\x02\x10\x01\x42\x01w" + one + two
    graph = model.graph.SerializeToString() + bytes([0x2A, len(tensor)]) + tensor
    model.ClearField("graph")
    assert len(graph) < 128
    Path("odd.onnx").write_bytes(model.SerializeToString() + bytes([0x3A, len(graph)]) + graph)
    opt("odd.onnx", "-o", "got.onnx")
    assert_same_function("want.onnx", "got.onnx")


def reordered(text):
    model = json.loads(text)
    model["layers"].reverse()
    model["tensors"]["w"] = {"data": np.reshape([0.5, -1.5], (2, 1, 1, 1)).tolist()}
    return json.dumps(model, sort_keys=True).encode()


SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be-bare": lambda text: text.encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "comments": lambda text: ("// a\n" + text.replace('"layers"', '/* "b", */ "layers"')).encode(),
    "trailing-commas": lambda text: text.replace("]}", ",],}").encode(),
    "floats-for-integers": lambda text: text.replace("8, 8", "8.0, 8e0")
    .replace('n": 1', 'n": 1.0')
    .encode(),
    "letter-case": lambda text: text.replace("Conv2D", "conv2d").replace("relu", "ReLU").encode(),
    "any-order-and-nested-data": reordered,
}


@pytest.mark.parametrize("variant", SAVED_AS)
def test_json_as_people_save_it(variant):
    text = EXAMPLE.read_text().replace('"bn"', '"正規化 𠮷 // ,]"')
    Path("plain.json").write_text(text, encoding="utf-8")
    Path("モデル 1").mkdir()
    Path("モデル 1/変種.json").write_bytes(SAVED_AS[variant](text))
    opt("plain.json", "-o", "want.onnx")
    opt("モデル 1/変種.json", "-o", "モデル 1/出力.json", "--weights", "external")
    opt("モデル 1/出力.json", "-o", "got.onnx")
    assert Path("got.onnx").read_bytes() == Path("want.onnx").read_bytes()
    assert onnx.load("got.onnx").graph.node[1].name == "正規化 𠮷 // ,]"
