"""QDQ, QOperator and QONNX, in both directions, judged by ONNX Runtime and the qonnx package."""

import platform
import sys

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import helper
from onnxruntime import quantization
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.infer_shapes import InferShapes

from integer_networks import (
    NETWORKS,
    arithmetic_flags,
    build,
    excitation,
    images,
    pools,
    pyramid,
    quantize,
    reported,
    residual,
    result_of,
)
from integers import check_vectors, read
from judge import SANITIZED, layers_of, load_json, op_counts, opt, seeds, session, snr_db
from net import Net
from networks import save
from random_graphs import Grower

QONNX = "qonnx.custom_op.general"
X = images(16, seed=1)


def in_runtime(path, x=X):
    return session(path).run(None, {"x": x})[0]


def by_default(path, x=X):
    """As users run it, with all of the runtime's own rewrites."""
    return ort.InferenceSession(path).run(None, {"x": x})[0]


def in_integer_kernels(path):
    """Without VNNI, ONNX Runtime's products of uint8 and int8 saturate. Its option against that
    is a rewrite of the graph, and needs the extended level."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.add_session_config_entry("session.x64quantprecision", "1")
    return ort.InferenceSession(path, options).run(None, {"x": X})[0]


def in_qonnx(path, x=X):
    model = ModelWrapper(path).transform(InferShapes())
    return np.concatenate(
        [execute_onnx(model, {"x": one[None]})[model.graph.output[0].name] for one in x]
    )


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize(
    "arithmetic",
    [
        "int8",
        "int8-shift",
        "int16",
        {"rounding": "floor", "activation_bits": 6},
        {"multiplier_bits": 3},
        "w4a8",
        {"weight_bits": 16, "accumulator_bits": 48},
        {"activation_bits": 16, "accumulator_bits": 48},
    ],
    ids=str,
)
def test_qdq_output(network, arithmetic):
    build(network)
    quantize(arithmetic=arithmetic)
    assert "only Ceras JSON" in opt("out.json", "-o", "out.onnx", "--verify")
    onnx.checker.check_model("out.onnx", full_check=True)
    assert {node.domain for node in onnx.load("out.onnx").graph.node} == {""}
    want = in_runtime("in.onnx")
    for got in (in_runtime("out.onnx"), by_default("out.onnx")):
        assert snr_db(got, want) > snr_db(result_of("out.json", X), want) - 3


def loud_conv(n, x):
    return n.op("Conv", x, n.const(n.rng.normal(0, 0.1, (4, 3, 3, 3))), n.const([9, -9, 5, 0]))


def loud_dense(n, x):
    weight = n.const(n.rng.normal(0, 0.02, (192, 4)))
    return n.op("Gemm", n.op("Flatten", x), weight, n.const([9, -9, 5, 0]))


def loud_rows(n, x):
    return n.add(n.op("MatMul", x, n.const(n.rng.normal(0, 0.1, (8, 4)))), n.const([9, -9, 5, 0]))


@pytest.mark.parametrize("network", [loud_conv, loud_dense, loud_rows])
def test_bias_beyond_32_bits(network):
    build(network, 16)
    quantize(arithmetic="int16", output="out.onnx")
    np.testing.assert_allclose(by_default("out.onnx"), in_runtime("in.onnx"), atol=0.01)


@pytest.mark.parametrize("seed", seeds(40))
def test_qdq_of_random_graphs_with_default_options(seed):
    grower = Grower(seed)
    onnx.save(grower.model(), "in.onnx")
    x = np.random.default_rng(0).standard_normal((24, *grower.input_shape[1:]), np.float32)
    np.save("x.npy", x)
    arithmetic = ["int8", "int8-shift", "int16", "w4a8"][seed % 4]
    job = ["-O", "--quantize", "--calibration=x.npy", "--arithmetic", arithmetic, "-o", "out.onnx"]
    if not {"Conv"} & set(op_counts("in.onnx")):
        assert "no Conv" in opt("in.onnx", *job, code=1)
        return
    opt("in.onnx", *job, "--max-drop", 100)
    x = x[: grower.input_shape[0]]
    want = in_runtime("in.onnx", x)
    error, plain = (np.linalg.norm(run("out.onnx", x) - want) for run in (by_default, in_runtime))
    assert error <= 1.4 * plain + 1e-4 * np.linalg.norm(want)


@pytest.mark.skipif(platform.machine() != "x86_64" or SANITIZED, reason="it emulates an older x86")
def test_qdq_does_not_saturate_without_vnni():
    """Bright pixels under large weights of one sign are the worst case."""
    n = Net("bright")
    y = n.conv(n.input("n", 3, 8, 8), (16, 3, 3, 3), n.const(n.rng.uniform(0.8, 1, (16, 3, 3, 3))))
    save(n, n.op("Gemm", n.op("Flatten", y), n.const(n.rng.uniform(0.8, 1, (1024, 16)))))
    np.save("x.npy", X)
    for arithmetic in ("int8", "int8-shift"):
        quantize(arithmetic=arithmetic, output=f"{arithmetic}.onnx")
    script = """import numpy as np, onnxruntime as ort
for name in ("int8", "int8-shift"):
    np.save(name, ort.InferenceSession(name + ".onnx").run(None, {"x": np.load("x.npy")})[0])"""
    opt("-cpu", "Haswell", sys.executable, "-c", script, program="qemu-x86_64")
    for arithmetic in ("int8", "int8-shift"):
        assert snr_db(np.load(f"{arithmetic}.npy"), in_runtime(f"{arithmetic}.onnx")) > 40


@pytest.mark.parametrize("network", [residual, excitation])
def test_runtime_uses_its_integer_kernels(network):
    build(network)
    quantize(output="out.onnx")
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = "fused.onnx"
    ort.InferenceSession("out.onnx", options)
    counts = op_counts("fused.onnx")
    assert counts["QLinearConv"] == NETWORKS[network]["Conv"]
    assert not {"Conv", "Gemm", "Add", "GlobalAveragePool"} & set(counts)


def test_old_opset_is_raised():
    n = Net("old", opset=9)
    y = n.op(
        "Upsample",
        n.op("Clip", n.conv(n.input("n", 3, 8, 8), (4, 3, 3, 3)), min=0.0, max=6.0),
        n.const([1, 1, 2, 2]),
    )
    y = n.op("Pad", y, pads=[0, 0, 1, 1, 0, 0, 0, 0], value=1.0)
    save(n, n.op("Softmax", n.op("Flatten", n.conv(y, (2, 4, 1, 1), strides=[4, 4]))))
    quantize("--verify", output="out.onnx")
    onnx.checker.check_model("out.onnx", full_check=True)
    assert snr_db(in_runtime("out.onnx"), in_runtime("in.onnx")) > 25
    n = Net("spanning", opset=9)
    save(n, n.op("Softmax", n.conv(n.input("n", 3, 8, 8), (4, 3, 3, 3))))
    quantize("--verify", output="out.onnx")
    assert snr_db(in_runtime("out.onnx"), in_runtime("in.onnx")) > 25


def test_a_softmax_has_room_for_a_score_that_calibration_did_not_see():
    n = Net("scores", opset=11)
    save(n, n.op("Softmax", n.conv(n.input("n", 3, 8, 8), (4, 3, 3, 3)), axis=2))
    quantize()
    scores = next(layer for layer in load_json("out.json")["layers"] if layer["type"] == "IntConv")
    top = scores["attrs"]["scale"] * (127 - scores["attrs"]["zero_point"])
    onnx.utils.extract_model("in.onnx", "scores.onnx", ["x"], [scores["name"]])
    seen = in_runtime("scores.onnx", np.load("calibration.npy")).max()
    assert 1.15 * seen < top < 1.35 * seen


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("arithmetic", ["w4a8", "int8-shift"])
def test_qonnx_output(network, arithmetic):
    build(network, 1)
    quantize(arithmetic=arithmetic)
    opt("out.json", "--qonnx", "-o", "out.onnx", "--verify")
    assert "QuantizeLinear" not in op_counts("out.onnx")
    want = np.concatenate([in_runtime("in.onnx", one[None]) for one in X[:4]])
    assert (
        snr_db(in_qonnx("out.onnx", X[:4]), want) > snr_db(result_of("out.json", X[:4]), want) - 3
    )


def test_qonnx_needs_integers_and_onnx():
    build(residual)
    assert "add --quantize" in opt("in.onnx", "--qonnx", "-o", "out.onnx", code=1)
    assert "ends in .onnx" in quantize("--qonnx", code=2)


def quantized_by_runtime(network, form, **options):
    class Reader(quantization.CalibrationDataReader):
        feeds = iter([{"x": images(64)}])

        def get_next(self):
            return next(self.feeds, None)

    opt("-O", build(network), "-o", "float.onnx")
    quantization.quantize_static(
        "float.onnx", "in.onnx", Reader(), quantization.QuantFormat[form], **options
    )


UNSIGNED = {"activation_type": quantization.QuantType.QUInt8}


@pytest.mark.parametrize("network", [residual, excitation, pyramid, pools])
@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("QDQ", {}),
        ("QDQ", {"per_channel": True}),
        ("QDQ", {"weight_type": quantization.QuantType.QInt4, **UNSIGNED}),
        ("QOperator", UNSIGNED),
        ("QOperator", {"per_channel": True, **UNSIGNED}),
        ("QOperator", {"weight_type": quantization.QuantType.QUInt8, **UNSIGNED}),
    ],
)
def test_runtimes_own_models_run_and_keep_their_scales(network, form, options):
    quantized_by_runtime(network, form, **options)
    want = (in_integer_kernels if form == "QOperator" else in_runtime)("in.onnx")
    assert snr_db(result_of("in.onnx", X), want) > 40  # Ties may fall either way.
    opt("--quantize", "in.onnx", "-o", "out.json", "--report", "report.json", "--verify")
    assert check_vectors("out.json", X[:1])["Conv"] == NETWORKS[network]["Conv"]
    assert snr_db(result_of("out.json", X), want) > 40
    stored = [onnx.numpy_helper.to_array(t) for t in onnx.load("in.onnx").graph.initializer]
    scales = {float(t.ravel()[0]) for t in stored if t.size == 1}
    assert {
        float(np.float32(layer["scale"])) for layer in reported("layers") if layer["bits"] == 8
    } <= scales


def rounded(n, x, scale):
    grid = n.const(scale), n.const(0, np.int8)
    return n.op("DequantizeLinear", n.op("QuantizeLinear", x, *grid), *grid)


def quantized_conv(n, x, **attrs):
    integers = n.const(n.rng.randint(-7, 8, (4, 3, 3, 3)), np.int8)
    return rounded(
        n, n.op("Conv", x, n.op("DequantizeLinear", integers, n.const(0.02)), **attrs), 0.05
    )


@pytest.mark.parametrize("calibration", [[], ["--calibration", "x.npy"]])
@pytest.mark.parametrize(
    ("value", "before", "after"),
    [(-5, 0.01, 0.05), (5, 0.01, None), (0.24, 0.5, 0.02), (0, 0.01, 0.05)],
)
def test_constant_of_a_pad_is_kept(value, before, after, calibration):
    n = Net("pad")
    y = rounded(n, n.input("n", 3, 8, 8), before)
    y = n.op("Pad", y, n.ints(0, 0, 2, 2, 0, 0, 2, 2), n.const(value))
    save(n, quantized_conv(n, rounded(n, y, after) if after else y))
    np.save("x.npy", X)
    opt("--quantize", "in.onnx", "-o", "out.json", *calibration)
    np.testing.assert_allclose(result_of("out.json", X), in_runtime("in.onnx"), atol=0.051)


def test_pad_of_minus_infinity_before_a_pool_stays_in_eight_bits():
    n = Net("pad")
    y = n.op(
        "Pad",
        rounded(n, n.input("n", 3, 8, 8), 0.02),
        n.ints(0, 0, 0, 0, 0, 0, 1, 1),
        n.const(-1e30),
    )
    save(n, quantized_conv(n, n.op("MaxPool", y, kernel_shape=[2, 2])))
    opt("--quantize", "in.onnx", "-o", "out.json", "--report", "report.json")
    assert {layer["bits"] for layer in reported("layers")} == {8}
    np.testing.assert_allclose(result_of("out.json", X), in_runtime("in.onnx"), atol=0.051)


@pytest.mark.parametrize(("factors", "kept"), [([1, 2, 0.3], False), ([-2, -2, -2], True)])
def test_weights_that_are_rounded_again_are_named(factors, kept):
    n = Net("scaled")
    y = n.op(
        "Mul", rounded(n, n.input("n", 3, 8, 8), 0.03), n.const(np.reshape(factors, (3, 1, 1)))
    )
    save(n, quantized_conv(n, y, name="stem"))
    said = opt("--quantize", "in.onnx")
    assert ("keeps its scales and weights" in said) == kept
    assert ("rounded again" in said and "'stem'" in said) != kept


def test_dynamic_quantization_runs():
    def mixed(n, x):
        return n.op("MatMul", n.op("Relu", n.conv(x, (4, 3, 3, 3))), n.random(8, 5))

    quantization.quantize_dynamic(
        build(mixed, 1), "dynamic.onnx", weight_type=quantization.QuantType.QUInt8
    )
    assert {"ConvInteger", "MatMulInteger"} <= set(op_counts("dynamic.onnx"))
    assert snr_db(result_of("dynamic.onnx", X[:1]), in_runtime("dynamic.onnx", X[:1])) > 60
    assert "quantize the float model" in opt("--quantize", "dynamic.onnx", code=1)


def quant(n, x, scale, bits, signed=1, kind="Quant", zero=0, **attrs):
    attrs = {"narrow": 0, "rounding_mode": "ROUND"} | attrs
    return n.op(
        kind, x, n.const(scale), n.const(zero), n.const(bits), domain=QONNX, signed=signed, **attrs
    )


def save_qonnx(n, y, shape):
    n.graph.output.append(helper.make_tensor_value_info(y, onnx.TensorProto.FLOAT, shape))
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid(QONNX, 2)]
    onnx.save(helper.make_model(n.graph, opset_imports=opsets, ir_version=8), "in.onnx")


ROUNDERS = [
    *(
        lambda n, x, mode=mode: quant(n, x, 0.25, 4, zero=1, narrow=1, rounding_mode=mode)
        for mode in ["ROUND", "FLOOR", "CEIL", "UP", "DOWN", "HALF_UP", "HALF_DOWN"]
    ),
    lambda n, x: quant(n, x, [[[0.5]], [[0.25]], [[1]]], 3, signed=0, kind="IntQuant"),
    lambda n, x: quant(n, x, 0.5, 1),
    lambda n, x: n.op("BipolarQuant", x, n.const(0.5), domain=QONNX),
    lambda n, x: n.op(
        "Trunc", x, *map(n.const, [0.125, 0, 8, 0.5, 3]), domain=QONNX, rounding_mode="FLOOR"
    ),
]


@pytest.mark.parametrize("rounder", ROUNDERS)
def test_qonnx_operators(rounder):
    n = Net("rounder")
    save_qonnx(n, rounder(n, n.input(1, 3, 8, 8)), [1, 3, 8, 8])
    x = np.round(X[:1] * 8) / 8
    np.testing.assert_array_equal(result_of("in.onnx", x), in_qonnx("in.onnx", x))


def as_from_brevitas():
    """Returns the first layer's integers."""
    n = Net("brevitas")
    integers, scales = n.rng.randint(-7, 8, (6, 3, 3, 3)), n.rng.uniform(0.02, 0.05, (6, 1, 1, 1))
    weight = quant(n, n.const(integers * scales), scales, 4, narrow=1)
    y = n.conv(
        quant(n, n.op("Div", n.input(1, 3, 8, 8), n.const(2)), 0.02, 8), (6, 3, 3, 3), weight
    )
    y = quant(n, n.op("Relu", n.bn(y, 6)), 0.3, 4, signed=0)
    y = n.op("Flatten", n.op("MaxPool", y, kernel_shape=[4, 4], strides=[4, 4]))
    y = n.op("MatMul", y, n.op("Transpose", quant(n, n.random(5, 24), 0.1, 3)))
    save_qonnx(n, y, [1, 5])
    return integers


def test_trained_with_quantizers_reaches_the_circuit():
    integers = as_from_brevitas()
    assert "keeps its scales and weights" in opt("--quantize", "in.onnx", "-o", "out.json")
    assert layers_of("out.json") == [
        "Dequantize",
        "Div",
        "Flatten",
        "IntConv",
        "IntDense",
        "MaxPool",
        "Quantize",
    ]
    check_vectors("out.json", X[:1])
    manifest = load_json("vectors/manifest.json")
    weight = manifest["tensors"][manifest["layers"][0]["weight"]]
    assert weight["bits"] == 4
    np.testing.assert_array_equal(abs(read("vectors", weight)), abs(integers))
    assert snr_db(result_of("out.json", X), in_qonnx("in.onnx")) > 40


@pytest.mark.parametrize(
    ("arithmetic", "key"),
    [
        ("int8-shift", "'rescale'"),
        ({"activation_bits": 6}, "'activation_bits'"),
        ({"weight_bits": 3}, "'weight_bits'"),
        ({"weight_scales": "tensor"}, "'weight_scales'"),
    ],
)
def test_scales_that_the_circuit_cannot_keep(arithmetic, key):
    as_from_brevitas()
    assert key in opt("--quantize", *arithmetic_flags(arithmetic), "in.onnx", code=1)
