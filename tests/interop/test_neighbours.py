"""What Brevitas writes, and what FINN, hls4ml and ONNX Runtime need of our files.

tests/zoo/test_exchange.py has Brevitas and FINN themselves.
"""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import helper
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.extract_conv_bias import ExtractBiasFromConv
from qonnx.util.cleanup import cleanup_model

from circuits import placement_of, target
from integer_networks import build, images, quantize, result_of
from integers import check_vectors
from judge import SANITIZED, layers_of, load_json, op_counts, opt, run, session, snr_db
from neighbours import hls4ml_model, in_hls4ml
from net import Net
from networks import save
from test_quantized_exchange import as_from_brevitas, by_default

X = images(16, seed=1)
FOR_FINN = {"zero_points": False}


def two_convolutions(between="Relu"):
    def network(n, x):
        bounds = [n.const(0), n.const(1.5)] if between == "Clip" else []
        y = n.op(between, n.conv(x, (4, 3, 3, 3), bias=True), *bounds)
        return n.conv(y, (4, 4, 3, 3), bias=True, strides=[2, 2])

    return build(network, 1)


def list_weights_as_inputs(path):
    model = onnx.load(path)
    model.graph.input.extend(
        helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in model.graph.initializer
    )
    onnx.save(model, path)


def save_with_clip(low, high):
    """As Brevitas spells fewer than 8 bits in standard ONNX."""
    n = Net("clipped", 13)

    def rounded(x, scale, dtype, *bounds):
        grid = n.const(scale), n.const(0, dtype)
        q = n.op("QuantizeLinear", x, *grid)
        q = n.op("Clip", q, *(n.const(bound, dtype) for bound in bounds)) if bounds else q
        return n.op("DequantizeLinear", q, *grid)

    def conv(x, shape):
        return n.op("Conv", x, rounded(n.random(*shape), 0.043, np.int8, -7, 7))

    y = conv(rounded(n.input(1, 3, 8, 8), 0.031, np.int8), (8, 3, 3, 3))
    y = rounded(y, 0.19, np.uint8 if low == 0 else np.int8, low, high)
    save(n, rounded(conv(y, (4, 8, 3, 3)), 0.05, np.int8))


@pytest.mark.parametrize("bounds", [(0, 15), (-8, 7), (0, 127)])
def test_a_clip_between_quantize_and_dequantize_is_the_layers_bounds(bounds):
    save_with_clip(*bounds)
    want = np.concatenate([session("in.onnx").run(None, {"x": x[None]})[0] for x in X])
    list_weights_as_inputs("in.onnx")
    opt("-O", "--quantize", "in.onnx", "-o", "out.json")
    assert layers_of("out.json") == ["Dequantize", "IntConv", "IntConv", "Quantize"]
    first = next(layer for layer in load_json("out.json")["layers"] if layer["type"] == "IntConv")
    assert first["attrs"]["max"] - first["attrs"]["min"] == bounds[1] - bounds[0]
    assert snr_db(result_of("out.json", X), want) > 40


def test_biases_between_the_accumulators_steps_are_named():
    as_from_brevitas()
    model = onnx.load("in.onnx")
    (quant,) = (
        n for n in model.graph.node if n.op_type == "Quant" and n.input[0].startswith("div")
    )
    (scale,) = (t for t in model.graph.initializer if t.name == quant.input[1])
    assert "integer biases" not in opt("--quantize", "in.onnx")
    scale.CopyFrom(onnx.numpy_helper.from_array(np.float32(0.5), scale.name))
    onnx.save(model, "in.onnx")
    assert "train with integer biases" in opt("--quantize", "in.onnx")


def test_qonnx_may_list_its_weights_as_inputs():
    as_from_brevitas()
    opt("--quantize", "in.onnx", "-o", "plain.json")
    list_weights_as_inputs("in.onnx")
    opt("--quantize", "in.onnx", "-o", "listed.json")
    np.testing.assert_array_equal(result_of("listed.json", X), result_of("plain.json", X))


def test_finn_gets_no_sign_after_relu_and_a_stored_bias():
    two_convolutions()
    assert "FINN" not in quantize("--qonnx", arithmetic=FOR_FINN, output="out.onnx")
    graph = onnx.load("out.onnx").graph
    (rectified,) = (node.output[0] for node in graph.node if node.op_type == "Relu")
    (quant,) = (node for node in graph.node if node.input[0] == rectified)
    assert helper.get_node_attr_value(quant, "signed") == 0
    graph = cleanup_model(ModelWrapper("out.onnx")).transform(ExtractBiasFromConv()).graph
    assert {len(node.input) for node in graph.node if node.op_type == "Conv"} == {2}
    assert "FINN does not take" in quantize("--qonnx", output="out.onnx")


@pytest.mark.skipif(SANITIZED, reason="it compiles hls4ml's code")
def test_hls4mls_simulation_gives_our_results():
    two_convolutions()
    shifts = {"rescale": "shift", "zero_points": False, "weight_scales": "tensor"}
    quantize(arithmetic=shifts | {"rounding": "half_even"})
    assert "hls4ml" not in opt("out.json", "--qonnx", "-o", "out.onnx")
    x = np.round(X * 1024) / 1024  # It rounds its input before any layer.
    want = result_of("out.json", x)
    got = in_hls4ml("out.onnx", x, default_precision="fixed<32,12>")
    np.testing.assert_array_equal(got.reshape(want.shape), want)


@pytest.mark.parametrize("between", ["Clip", "HardSwish"])
def test_what_hls4ml_lacks_is_named(between):
    two_convolutions(between)
    said = quantize("-q", "--qonnx", arithmetic="int8-shift", output="out.onnx")
    assert f"hls4ml does not take this file, since it has no {between}" in said
    with pytest.raises(Exception, match="Unsupported operation"):
        hls4ml_model("out.onnx")


def test_hls4ml_needs_powers_of_two():
    two_convolutions()
    assert "powers of two" in quantize("--qonnx", arithmetic=FOR_FINN, output="out.onnx")


@pytest.mark.parametrize("between", ["Relu", "Clip"])
@pytest.mark.parametrize(
    "arithmetic", ["int8", "int8-shift", "tflite", {"activation_bits": 6}], ids=str
)
def test_the_runtime_has_integer_kernels_for_every_conv(between, arithmetic):
    two_convolutions(between)
    quantize(arithmetic=arithmetic)
    opt("out.json", "-o", "out.onnx")
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = "fused.onnx"
    ort.InferenceSession("out.onnx", options)
    assert op_counts("fused.onnx")["QLinearConv"] == 2
    assert snr_db(by_default("out.onnx", X[:1]), result_of("out.json", X[:1])) > 30


def test_weights_of_4_bits_are_int4_and_come_back():
    two_convolutions()
    quantize(arithmetic="w4a8")
    opt("out.json", "-o", "out.onnx", "--verify")
    weights = [t for t in onnx.load("out.onnx").graph.initializer if len(t.dims) == 4]
    assert [t.data_type for t in weights] == [onnx.TensorProto.INT4] * 2
    assert snr_db(by_default("out.onnx", X[:1]), result_of("out.json", X[:1])) > 35
    assert "keeps its scales and weights" in opt("--quantize", "out.onnx")


def test_both_kinds_of_comment_in_a_simulators_file():
    two_convolutions()
    quantize()
    check_vectors("out.json", X[:1])
    manifest = load_json("vectors/manifest.json")
    path = Path("vectors", manifest["tensors"][manifest["layers"][0]["output"]]["file"])
    first, rest = path.read_text().split("\n", 1)
    path.write_text(f"/* layer 0 // of\n the net */ {first} // /* one\n/**/{rest}")
    run("out.json", "-i", "one.npy", "--compare", "vectors")
    path.write_text("/* " + rest)
    assert "does not end" in run("out.json", "-i", "one.npy", "--compare", "vectors", code=1)


@pytest.mark.parametrize(("between", "other"), [("Relu", "Clip"), ("Clip", "Relu")])
def test_the_clip_in_our_qdq_is_placed_as_the_activation_that_it_was(between, other):
    two_convolutions(between)
    quantize(arithmetic="int8-shift", output="out.onnx")
    for then in (between, other):
        flags = target({"name": "engine", "op": "Conv", "then": [[then]]})
        assert (placement_of(*flags, source="out.onnx")["mac_share"] > 0) == (then == between)
