"""Every model of ONNX's own suite, unknown operators included, goes through -O and through JSON."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from judge import SANITIZED, opt, session

SUITE = Path(os.environ.get("ONNX_TESTDATA", "/usr/share/libonnx-testdata/data"))
MODELS = sorted(SUITE.glob("*/*/model.onnx"))


def is_valid(path):
    try:
        onnx.checker.check_model(str(path), full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def read_value(path, declared):
    kind = declared.type.WhichOneof("value")
    proto, convert = {
        "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    }[kind]
    return convert(proto.FromString(path.read_bytes()))


def assert_like(got, want):
    if isinstance(want, list):
        assert len(got) == len(want)
        for pair in zip(got, want):
            assert_like(*pair)
    elif want is None or want.dtype.kind != "f":
        np.testing.assert_array_equal(got, want)
    else:
        np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-5, strict=True)


def assert_shipped_outputs(path, data):
    runtime, graph = session(path), onnx.load(path).graph
    declared = {value.name: value for value in graph.input}
    feed = {
        i.name: read_value(data / f"input_{k}.pb", declared[i.name])
        for k, i in enumerate(runtime.get_inputs())
    }
    want = [read_value(data / f"output_{k}.pb", value) for k, value in enumerate(graph.output)]
    assert_like(runtime.run(None, feed), want)


def runtime_agrees(path, data):
    try:
        assert_shipped_outputs(path, data)
    except Exception:  # ONNX Runtime's errors share no base class.
        return False
    return True


def test_suite_is_installed():
    assert len(MODELS) > 1000


@pytest.mark.parametrize(
    "source", MODELS[:: 4 if SANITIZED else 1], ids=lambda path: path.parent.name
)
def test_model(source):
    opt("-O", source, "-o", "out.onnx", "--no-dot")
    opt("out.onnx", "-o", "out.json", "--no-dot")
    opt("out.json", "-o", "back.onnx", "--no-dot")
    assert Path("back.onnx").read_bytes() == Path("out.onnx").read_bytes()
    if is_valid(source):
        onnx.checker.check_model("out.onnx", full_check=True)
    data = source.parent / "test_data_set_0"
    if runtime_agrees(source, data):
        assert_shipped_outputs("out.onnx", data)
