"""Every model of ONNX's own suite, unknown operators included, goes through -O and through JSON."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as ort

from judge import SANITIZED, op_counts, opt, session

SUITE = Path(os.environ.get("ONNX_TESTDATA", "/usr/share/libonnx-testdata/data"))
MODELS = sorted(SUITE.glob("*/*/model.onnx"))[:: 4 if SANITIZED else 1]
RANDOM_OPERATORS = {"Bernoulli", "RandomUniformLike"}
# They share no base class. A result that NumPy has no type for raises a plain RuntimeError.
RUNTIME_REFUSALS = (ort.Fail, ort.InvalidArgument, ort.NotImplemented, RuntimeError)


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


def shipped_sample(source):
    """The inputs, by name, and the outputs that come with a model of the suite."""
    graph, data = onnx.load(source).graph, source.parent / "test_data_set_0"
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    feed = {value.name: read_value(data / f"input_{k}.pb", value) for k, value in enumerate(inputs)}
    want = [read_value(data / f"output_{k}.pb", value) for k, value in enumerate(graph.output)]
    return feed, want


def is_comparable(source):
    """Whether ONNX Runtime gives the shipped outputs for the untouched model, and not by luck."""
    if op_counts(source).keys() & RANDOM_OPERATORS:
        return False
    feed, want = shipped_sample(source)
    try:
        got = session(source).run(None, feed)
    except RUNTIME_REFUSALS:
        return False
    try:
        assert_like(got, want)
    except AssertionError:
        return False
    return True


def test_most_models_are_compared():
    """The others escape the last check of test_model, which must not become the rule unnoticed."""
    assert sum(map(is_comparable, MODELS)) >= (240 if SANITIZED else 975)


@pytest.mark.parametrize("source", MODELS, ids=lambda path: path.parent.name)
def test_model(source):
    opt("-O", source, "-o", "out.onnx", "--no-dot")
    opt("out.onnx", "-o", "out.json", "--no-dot")
    opt("out.json", "-o", "back.onnx", "--no-dot")
    assert Path("back.onnx").read_bytes() == Path("out.onnx").read_bytes()
    if is_valid(source):
        onnx.checker.check_model("out.onnx", full_check=True)
    if is_comparable(source):
        feed, want = shipped_sample(source)
        assert_like(session("out.onnx").run(None, feed), want)
