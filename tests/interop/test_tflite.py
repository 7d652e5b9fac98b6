"""TFLite files. tflite-micro judges int8, and LiteRT's reference kernels all else."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from judge import PROGRAM, assert_close, layers_of, opt, run_on, seeds, session, snr_db
from lite import Lite, in_litert, in_micro
from lite_networks import NETWORKS, convolutions, dilation_by_batches, residual_classifier

CASES = [
    pytest.param(f, dtype, id=f"{f.__name__}-{dtype}")
    for f, own in NETWORKS.items()
    for dtype in own
]


def build(network, dtype, seed=0):
    net = Lite(dtype, seed)
    net.save(*network(net))
    return net


def wanted_of(network, net, feed):
    """tflite-micro has no uint8, and pads batches with 0 where the zero point belongs."""
    is_micro = net.dtype == np.int8 and network is not dilation_by_batches
    return (in_micro if is_micro else in_litert)("m.tflite", feed)


def assert_gives(model, feed, wanted, *flags):
    got = run_on(model, feed, *flags)
    assert len(got) == len(wanted)
    for (name, y), want in zip(got.items(), wanted):
        assert_close(y, want, name)


@pytest.mark.parametrize(("network", "dtype"), CASES)
def test_operators(network, dtype):
    for seed in seeds(2) or [0]:
        net = build(network, dtype, seed)
        feed = net.feed()
        wanted = wanted_of(network, net, feed)
        assert_gives("m.tflite", feed, wanted)
    opt("-O", "--verify", "m.tflite", "-o", "m.json")
    assert_gives("m.json", feed, wanted)


@pytest.mark.parametrize(("network", "dtype"), CASES)
def test_as_onnx(network, dtype):
    net = build(network, dtype)
    opt("m.tflite", "-o", "m.onnx")
    onnx.checker.check_model("m.onnx", full_check=True)
    feed = net.feed()
    for got, want in zip(session("m.onnx").run(None, feed), wanted_of(network, net, feed)):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if net.is_float:
            assert_close(got, want)
        else:  # ONNX rounds in its own way.
            assert np.mean(np.abs(got.astype(float) - want) <= 2) > 0.95


@pytest.mark.parametrize("level", ["sse2", "avx2"])
@pytest.mark.parametrize(
    "network", [f for f in NETWORKS if f.__name__ in ("convolutions", "arithmetic")]
)
def test_each_instruction_set(network, level, monkeypatch):
    monkeypatch.setenv("CERAS_CPU", level)
    net = build(network, "int8", 5)
    feed = net.feed()
    assert_gives("m.tflite", feed, in_micro("m.tflite", feed))


def test_quantize_rounds_ties_away_from_zero():
    net = Lite("int8")
    net.save(net.op("QUANTIZE", [net.input(1, 64, dtype=np.float32)], grid=(0.25, -3)))
    feed = {"t0": np.arange(-32, 32, dtype=np.float32)[None] / 8}
    assert_gives("m.tflite", feed, in_micro("m.tflite", feed))


def test_ports_keep_their_order_types_and_scales():
    net = Lite("uint8")
    x = net.input(1, 8, 8, 3, grid=(0.5, 7))
    y, z = net.conv(x, 4), net.conv(x, 2)
    opt(net.save(z, x, y), "-o", "m.onnx")
    model = onnx.load("m.onnx")
    shapes = [[d.dim_value for d in p.type.tensor_type.shape.dim] for p in model.graph.output]
    assert shapes == [[1, 8, 8, 2], [1, 8, 8, 3], [1, 8, 8, 4]]
    assert model.graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.UINT8
    notes = {entry.key: entry.value for entry in model.metadata_props}
    assert (notes["t0.scale"], notes["t0.zero_point"]) == ("0.5", "7")


def test_a_float_model_has_no_transposes_inside_and_can_be_quantized():
    net = build(residual_classifier, "float32")
    np.save("c.npy", net.numbers([64, 16, 16, 3]))
    opt("-O", "m.tflite", "--quantize", "--calibration", "c.npy", "--max-drop", 100, "-o", "m.json")
    assert layers_of("m.json").count("Transpose") == 1 and layers_of("m.json").count("IntConv") == 6


def test_weights_of_8_bits_in_a_float_model():
    net = Lite("float32")
    x = net.input(1, 64)
    integers, scales = net.numbers([5, 64], np.int8), net.rng.uniform(0.01, 0.02, 5)
    net.save(
        net.op(
            "FULLY_CONNECTED", [x, net.const(integers, (scales, 0)), -1], [1, 5], "FullyConnected"
        )
    )
    feed = net.feed()
    (got,) = run_on("m.tflite", feed).values()
    assert_close(got, np.float32(feed["t0"] @ (integers.T * scales)))
    assert snr_db(got, in_litert("m.tflite", feed)[0]) > 35


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize(("by_class", "least"), [(False, 0.3), (True, 0.3), (False, 0.99)])
def test_the_boxes_of_an_ssd(dtype, by_class, least):
    net = Lite(dtype)
    codes = net.input(1, 60, 4, grid=net.grid(6))
    scores = net.op("LOGISTIC", [net.input(1, 60, 4, grid=net.grid(9))], grid=net.shares())
    anchors = np.hstack([net.rng.uniform(0, 1, (60, 2)), net.rng.uniform(0.2, 0.5, (60, 2))])
    stored = (
        net.const(np.float32(anchors))
        if net.is_float
        else net.const(np.uint8(255 * anchors), (1 / 255, 0))
    )
    outputs = [net.tensor(shape, None, np.float32) for shape in ([1, 12, 4], [1, 12], [1, 12], [1])]
    options = {"max_detections": 12, "max_classes_per_detection": 1, "detections_per_class": 5}
    options |= {"nms_score_threshold": least, "nms_iou_threshold": 0.4, "use_regular_nms": by_class}
    options |= {"num_classes": 3, "y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 4.0}
    op = net.add_operator("TFLite_Detection_PostProcess", [codes, scores, stored], outputs)
    op.customOptions = np.frombuffer(flexbuffers.Dumps(options), np.uint8)
    feed = net.feed()
    *lists, count = in_litert(net.save(*outputs), feed)
    opt("-O", "m.tflite", "-o", "m.json")
    for model in ("m.tflite", "m.json"):
        *got, own = run_on(model, feed).values()
        assert own == count
        for y, want in zip(got, lists):
            np.testing.assert_allclose(y[:, : int(count[0])], want[:, : int(count[0])], atol=1e-5)
            assert y.shape == want.shape and not y[:, int(count[0]) :].any()


def test_operators_that_are_lacking_are_named():
    net = Lite("float32")
    x = net.input(1, 4)
    net.save(net.op("Mine", [net.op("CUMSUM", [x, net.ints(1)])]))
    assert "m.tflite: the TFLite operators CUMSUM, Mine are not supported" in opt(
        "m.tflite", code=1
    )
    net = Lite("int8")
    net.save(net.op("EXP", [net.input(1, 4)]))
    assert "EXP 't1': it is supported in float32, and not in int8" in opt("m.tflite", code=1)
    net = Lite("int16")
    net.save(net.op("TANH", [net.input(1, 4)]))
    assert "has 16 bits" in opt("m.tflite", code=1)


def set_field(pick, **fields):
    return lambda net: vars(pick(net)).update(fields)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (set_field(lambda n: n.model, version=2), "schema version 2"),
        (set_field(lambda n: n.graph.operators[0], opcodeIndex=99), "a code that the file lacks"),
        (set_field(lambda n: n.graph.operators[0], inputs=[0, 999]), "no tensor 999"),
        (set_field(lambda n: n.graph.operators[0], inputs=[6, 1, 2]), "nothing before it"),
        (set_field(lambda n: n.graph.operators[0].builtinOptions, strideH=0), "must be positive"),
        (set_field(lambda n: n.graph.tensors[1], buffer=999), "lacks the data of 't1'"),
        (set_field(lambda n: n.graph.tensors[1], shape=[2**30] * 2), "'t1'"),
        (set_field(lambda n: n.graph.tensors[0], shape=[1, -5, 4, 6]), "'t0'"),
        (set_field(lambda n: n.graph.tensors[0], isVariable=True), "holds a state"),
        (set_field(lambda n: n.graph.tensors[1], type=schema.TensorType.INT4), "4 bits"),
        (set_field(lambda n: n.graph.tensors[0].quantization, scale=[0.0]), "the scale 0"),
        (
            set_field(lambda n: n.graph.tensors[1].quantization, scale=[1.0, 2.0]),
            "one for each output",
        ),
    ],
)
def test_a_wrong_file_gets_a_clear_error(damage, message):
    net = Lite("int8")
    outputs = convolutions(net)
    damage(net)
    assert message in opt(net.save(*outputs), code=1)


def test_a_file_that_is_cut_short():
    build(residual_classifier, "int8")
    whole = Path("m.tflite").read_bytes()
    for size in (8, 40, len(whole) // 2, len(whole) - 40):
        Path("m.tflite").write_bytes(whole[:size])
        assert "damaged or cut short" in opt("m.tflite", code=1)


@pytest.mark.parametrize("seed", seeds(20))
def test_random_damage_is_no_crash(seed):
    network = list(NETWORKS)[seed % len(NETWORKS)]
    net = build(network, NETWORKS[network][-1])
    whole = np.fromfile("m.tflite", np.uint8)
    whole[net.rng.integers(8, len(whole), 6)] = net.rng.choice([0, 1, 127, 128, 255], 6)
    whole.tofile("m.tflite")
    assert os.system(f"{PROGRAM} -q -O m.tflite 2>said") >> 8 in (0, 1)
    assert "internal error" not in Path("said").read_text(errors="replace")


def test_weights_that_are_used_too_often():
    net = Lite("float32")
    x = net.input(1, 512)
    weight = net.const(net.numbers([512, 512]))
    for _ in range(200):
        x = net.op("FULLY_CONNECTED", [x, weight, -1], None, "FullyConnected")
    assert "more than 64 times its size" in opt(net.save(x), code=1)
