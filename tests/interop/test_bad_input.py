"""Bad input gets exit 1 and a message that names the file and the cause, within 2 GiB."""

import io
import json
import pickle
import resource
import zipfile
from pathlib import Path

import onnx
import pytest
from onnx import helper

from judge import ROOT, SANITIZED, load_json, opt
from net import Net

EXAMPLE = ROOT / "examples/passes/fuse-bn.json"


def limit_address_space():
    if not SANITIZED:  # The sanitizer reserves terabytes.
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))


def assert_refused(path, *causes):
    Path("out.json").write_text("the old model")
    message = opt("-O", path, "-o", "out.json", code=1, preexec_fn=limit_address_space)
    for part in (str(path), *causes):
        assert part in message
    assert Path("out.json").read_text() == "the old model"


EDITS = [
    ('"version": 1', '"version": 3', ["version 3", "newer"]),
    ('"format": "ceras",', "", ["not a Ceras model"]),
    ('"layers"', '"layres"', ["did you mean 'layers'"]),
    ('"Conv2D"', '"Conv2E"', ["layer 'conv'", "did you mean 'Conv2D'"]),
    ('"BatchNormalization"', '"BatchNorm"', ["did you mean 'BatchNormalization'"]),
    ('"Conv2D"', '"Einsum"', ["unknown type 'Einsum'", "domain"]),
    ('"epsilon"', '"epsilom"', ["layer 'bn'", "did you mean 'epsilon'"]),
    ("0.001", '"small"', ["layer 'bn'", "'epsilon'", "expected a number"]),
    ('"relu"', '"rleu"', ["layer 'act'", "did you mean 'relu'"]),
    ('"version": 1,', '"version": 1', ["line 4, column"]),
    ('"version": 1', '"version": 1, "version": 1', ["'version' is given twice"]),
    ('["x", "w"]', '["x", "ww"]', ["layer 'conv' reads 'ww'", "did you mean 'w'"]),
    ('["x", "w"]', '["act", "w"]', ["cycle"]),
    ('["x", "w"]', '["x"]', ["layer 'conv'", "weight", "missing"]),
    ('"name": "bn"', '"name": "conv"', ["'conv'", "already defined"]),
    ('"outputs": ["act"]', '"outputs": ["out"]', ["output 'out' is not defined"]),
    ("[0.5, -1.5]", "[0.5]", ["tensor 'w'", "needs 2 numbers"]),
    ("[0.5, -1.5]", "[0.5, 1e39]", ["tensor 'w'", "does not fit float32"]),
    ("[2, 1, 1, 1]", "[4294967296, 4294967296, 1, 1]", ["tensor 'w'", "2^48"]),
    ("[2, 1, 1, 1]", "[-2, 1, 1, -1]", ["tensor 'w'", "negative"]),
    ("[2, 1, 1, 1]", "[1, 2, 1, 1]", ["layer 'conv'", "channels", "1 and 2"]),
    ("[2, 1, 1, 1]", "[2, 1, 1]", ["layer 'conv'", "rank 3"]),
    ('"w"]}', '"w"], "attrs": {"strides": [0, 1]}}', ["layer 'conv'", "strides is [0, 1]"]),
    ('"w"]}', '"w"], "attrs": {"strides": [1.5, 1]}}', ["'strides'", "integer"]),
    ('"w"]}', '"w"], "attrs": {"pads": [1, 1]}}', ["layer 'conv'", "4 entries"]),
    ('"w"]}', '"w"], "attrs": {"group": 0}}', ["layer 'conv'", "group is 0"]),
    ('"w"]}', '"w"], "attrs": {"kernel_shape": [3, 3]}}', ["layer 'conv'", "kernel_shape"]),
    ('"version": 1', '"version": 1, "weights": "../w.safetensors"', ["leaves the model's folder"]),
    ('"version": 1', '"version": 1, "weights": "/w.safetensors"', ["leaves the model's folder"]),
    (
        '"version": 1',
        '"version": 1, "weights": "gone.safetensors"',
        ["gone.safetensors", "No such"],
    ),
]


@pytest.mark.parametrize(("old", "new", "causes"), EDITS)
def test_edited_json(old, new, causes):
    text = EXAMPLE.read_text()
    assert old in text
    Path("bad.json").write_text(text.replace(old, new, 1))
    assert_refused("bad.json", *causes)


def checkpoint():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as contents:
        contents.writestr("model/data.pkl", pickle.dumps({}))
    return archive.getvalue()


LOOKALIKES = {
    "empty": (b"", "empty"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
    "checkpoint": (checkpoint(), "torch.onnx.export"),
    "old-checkpoint": (pickle.dumps({}, 2), "PyTorch checkpoint"),
    "safetensors": (b"\x02" + b"\0" * 7 + b"{}", "only weights"),
    "web-page": (b"<!DOCTYPE html><html>", "raw file"),
    "text": (b"hello", "neither ONNX nor Ceras JSON"),
    "shift-jis": ('{"format": "ceras",\n "doc": "畳み込み"}'.encode("shift_jis"), "as UTF-8"),
    "deep-json": (b"[" * 100_000, "nest"),
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_file_that_is_no_model(name):
    contents, cause = LOOKALIKES[name]
    Path("model.onnx").write_bytes(contents)
    assert_refused("model.onnx", cause)


def test_missing_file_and_folder():
    assert_refused("absent.onnx", "No such file")
    Path("folder").mkdir()
    assert_refused("folder", "a folder")


def small_model():
    n = Net("small")
    n.output(
        n.op(
            "Relu", n.conv(n.input(1, 2, 4, 4), (2, 2, 1, 1), weight=n.random(2, 2, 1, 1, name="w"))
        )
    )
    return n.model()


def test_every_truncation_of_onnx():
    whole = small_model().SerializeToString()
    for length in [*range(1, len(whole), 7), len(whole) - 6]:
        Path("cut.onnx").write_bytes(whole[:length])
        assert_refused("cut.onnx", "truncated")


def make_external(model, **entries):
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = tensor.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=value)


def call_itself(model):
    call = helper.make_node("F", ["a"], ["b"], domain="local")
    model.opset_import.add(domain="local", version=1)
    model.functions.append(
        helper.make_function("local", "F", ["a"], ["b"], [call], model.opset_import)
    )
    model.graph.node[1].op_type, model.graph.node[1].domain = "F", "local"


SPOILERS = {
    "cycle": (lambda m: m.graph.node[0].input.__setitem__(0, m.graph.node[1].output[0]), "cycle"),
    "dangling": (lambda m: m.graph.ClearField("initializer"), "reads 'w'"),
    "duplicate": (lambda m: m.graph.initializer.append(m.graph.initializer[0]), "two tensors"),
    "short-data": (lambda m: setattr(m.graph.initializer[0], "raw_data", b"abc"), "has 3"),
    "huge-shape": (lambda m: m.graph.initializer[0].dims.append(2**40), "but the data has 16"),
    "overflow": (lambda m: m.graph.initializer[0].dims.extend([2**62, 4]), "2^48"),
    "escape": (lambda m: make_external(m, location="a/../../w.bin"), "leaves the model's folder"),
    "link": (lambda m: make_external(m, location="link.bin"), "leaves the model's folder"),
    "past-end": (lambda m: make_external(m, location="w.bin", offset="8"), "which has 16"),
    "bad-offset": (lambda m: make_external(m, location="w.bin", offset="-1"), "not a size"),
    "recursion": (call_itself, "nest"),
}


@pytest.mark.parametrize("name", SPOILERS)
def test_spoilt_onnx(name):
    spoil, cause = SPOILERS[name]
    Path("model").mkdir()
    for weights in ("w.bin", "model/w.bin"):
        Path(weights).write_bytes(bytes(16))
    Path("model/link.bin").symlink_to("../w.bin")
    model = small_model()
    spoil(model)
    Path("model/bad.onnx").write_bytes(model.SerializeToString())
    assert_refused("model/bad.onnx", cause)


def test_deeply_nested_subgraphs():
    def field(key, payload):
        length, size = b"", len(payload)
        while size > 127:
            length, size = length + bytes([size & 127 | 128]), size >> 7
        return bytes([key]) + length + bytes([size]) + payload

    graph = b""
    for _ in range(5000):
        graph = field(0x0A, field(0x22, b"If") + field(0x2A, field(0x32, graph)))
    header = onnx.ModelProto(ir_version=8, opset_import=[helper.make_opsetid("", 17)])
    Path("deep.onnx").write_bytes(header.SerializeToString() + field(0x3A, graph))
    assert_refused("deep.onnx", "nest more than 32")


def test_weights_of_another_model():
    opt(EXAMPLE, "-o", "a.json", "--weights", "external")
    opt("--fuse-bn", EXAMPLE, "-o", "b.json", "--weights", "external")
    Path("b.safetensors").replace("a.safetensors")
    assert_refused("a.json", "a.safetensors", "another model's weights")


def test_truncated_weights_without_a_hash():
    opt(EXAMPLE, "-o", "a.json", "--weights", "external")
    model = load_json("a.json")
    del model["weights_hash"]
    Path("a.json").write_text(json.dumps(model))
    Path("a.safetensors").write_bytes(Path("a.safetensors").read_bytes()[:-1])
    assert_refused("a.json", "a.safetensors", "truncated")
