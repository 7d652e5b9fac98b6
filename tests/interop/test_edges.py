"""Where 8 bits cannot hold a model's edge, its integers begin later or end earlier."""

import numpy as np
import pytest

from judge import load_json, opt, run_on, session, worst_channel_db
from net import Net
from networks import save

MEAN, SPREAD = np.float32([[0], [9.8], [1013], [22]]), np.float32([[0.5], [0.6], [8], [3]])


def noise(n, *shape):
    return n.rng.standard_normal((160, *shape)).astype(np.float32)


def body(n, x, channels=4, **attrs):
    return n.conv(n.op("Relu", n.conv(x, (16, channels, 3), **attrs)), (4, 16, 3))


def normalization_in_front(n):
    x = n.op("Div", n.op("Sub", n.input("n", 4, 32), n.const(MEAN)), n.const(SPREAD))
    return body(n, x), {"x": noise(n, 4, 32) * SPREAD + MEAN}


def normalization_in_the_weights(n):
    weight = n.rng.normal(0, 0.3, (16, 4, 3)) / SPREAD
    y = n.op("Conv", n.input("n", 4, 32), n.const(weight), n.const(-(weight * MEAN).sum((1, 2))))
    return n.conv(n.op("Relu", y), (4, 16, 3)), {"x": noise(n, 4, 32) * SPREAD + MEAN}


def two_inputs_of_unlike_ranges(n):
    both = n.op("Concat", n.input("n", 2, 32), n.input("n", 2, 32, name="z"), axis=1)
    weight = n.rng.normal(0, 0.3, (16, 4, 3)) / np.float32([[1], [1], [500], [500]])
    y = body(n, both, weight=n.const(weight))
    return y, {"x": noise(n, 2, 32), "z": 500 * noise(n, 2, 32)}


def logarithm_of_a_spectrum(n):
    phase = 2 * np.pi * np.arange(1, 17).reshape(16, 1, 1) * np.arange(32) / 32.5
    x = n.input("n", 1, 256)
    parts = [n.op("Conv", x, n.const(wave(phase)), strides=[16]) for wave in (np.cos, np.sin)]
    power = n.add(*(n.op("Mul", part, part) for part in parts), n.const(1e-6))
    loudness = np.float32(10 ** n.rng.uniform(-2.5, -0.5, (160, 1, 1)))
    return n.conv(n.op("Log", power), (4, 16, 3)), {"x": noise(n, 1, 256) * loudness}


def box_and_score_from_one_layer(n):
    y = n.op("Relu", n.conv(n.input("n", 4, 32), (16, 4, 3)))
    weight = n.rng.normal(0, 0.25, (5, 16, 1)) * np.reshape([60, 60, 60, 60, 1], (5, 1, 1))
    y = n.op("Conv", y, n.const(weight), n.const([160, 160, 80, 80, 0]))
    return y, {"x": noise(n, 4, 32)}


def one_small_output_among_many(n):
    y = n.op("Relu", n.conv(n.input("n", 4, 32), (16, 4, 3)))
    weight = n.rng.normal(0, 0.25, (300, 16, 1))
    weight[7] /= 40
    return n.op("Conv", y, n.const(weight)), {"x": noise(n, 4, 32)}


def result_far_from_zero(n):
    return n.add(body(n, n.input("n", 4, 32)), n.const(1013)), {"x": noise(n, 4, 32)}


def pad_with_a_huge_constant(n):
    y = n.conv(n.input("n", 4, 32), (8, 4, 3))
    y = n.op("Relu", n.op("Pad", y, n.ints(0, 0, 1, 0, 0, 1), n.const(-1e9)))
    return body(n, y, 8), {"x": noise(n, 4, 32)}


def quantized(network):
    """What it printed, the layers in float, and the worst channel's dB on new samples."""
    n = Net(network.__name__)
    y, feed = network(n)
    save(n, y)
    np.savez("calibration.npz", **{name: x[:128] for name, x in feed.items()})
    job = ["-O", "--quantize", "--verify", "--calibration", "calibration.npz", "in.onnx"]
    said = opt(*job, "-o", "out.json", "--report", "report.json")
    unseen = {name: x[128:] for name, x in feed.items()}
    (got,) = run_on("out.json", unseen).values()
    quantization = load_json("report.json")["quantization"]
    assert any("weight_bits" in layer for layer in quantization["layers"])
    want = session("in.onnx").run(None, unseen)[0]
    return said, quantization["float_layers"], worst_channel_db(got, want)


@pytest.mark.parametrize(
    ("network", "reason"),
    [
        (normalization_in_front, "the integers begin after it"),
        (normalization_in_the_weights, "inputs of unlike ranges"),
        (two_inputs_of_unlike_ranges, "inputs of unlike ranges"),
        (logarithm_of_a_spectrum, "the integers begin after it"),
        (box_and_score_from_one_layer, "outputs of unlike ranges"),
        (one_small_output_among_many, "outputs of unlike ranges"),
        (result_far_from_zero, "far from 0"),
        (pad_with_a_huge_constant, "what it pads with"),
    ],
)
def test_edge_keeps_its_accuracy_and_is_named(network, reason):
    said, floats, decibels = quantized(network)
    assert decibels > 20
    assert any(reason in layer["reason"] for layer in floats), floats
    assert reason in said


def ordinary(n):
    return body(n, n.input("n", 4, 32)), {"x": noise(n, 4, 32)}


def mild_normalization(n):
    x = n.op("Div", n.op("Sub", n.input("n", 4, 32), n.const(0.45)), n.const(0.22))
    return body(n, x), {"x": n.rng.random((160, 4, 32)).astype(np.float32)}


@pytest.mark.parametrize("network", [ordinary, mild_normalization])
def test_ordinary_edge_stays_in_integers(network):
    _, floats, decibels = quantized(network)
    assert floats == []
    assert decibels > 25
