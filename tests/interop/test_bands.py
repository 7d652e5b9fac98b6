"""Layers before a table are cut into bands of channels, where that pays."""

import numpy as np
import pytest

import projects
from circuits import CHAINS, ENGINE, multiples, target, types_on
from integer_networks import build, excitation, images, quantize, reported, result_of, swish
from integers import check_vectors
from judge import SANITIZED, load_json, op_counts, session, worst_channel_db

CHANNELS = 32


def gains_of(n):
    """A few loud channels among quiet ones, as trained networks have them."""
    return np.where(n.rng.permutation(CHANNELS) < 5, 40, 0.4).reshape(-1, 1, 1, 1)


def loud(n, x, gains, shape, **attrs):
    weight = gains * n.rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
    return n.conv(x, shape, n.const(weight), **attrs)


def even_again(n, x, gains, outputs=8):
    weight = n.rng.normal(0, 0.2, (outputs, CHANNELS, 1, 1)) / gains.reshape(1, -1, 1, 1)
    return n.conv(x, weight.shape, n.const(weight))


def plain(n, x):
    gains = gains_of(n)
    return even_again(n, n.op("HardSwish", loud(n, x, gains, (CHANNELS, 3, 3, 3))), gains)


def depthwise(n, x):
    gains, y = gains_of(n), n.conv(x, (CHANNELS, 3, 1, 1))
    return even_again(n, swish(n, loud(n, y, gains, (CHANNELS, 1, 3, 3), group=CHANNELS)), gains)


def dense(n, x):
    gains = gains_of(n).ravel()
    y = n.op("Gemm", n.op("Flatten", x), n.const(gains * n.rng.normal(0, 0.07, (192, CHANNELS))))
    weight = n.rng.normal(0, 0.2, (CHANNELS, 6)) / gains[:, None]
    return n.op("MatMul", n.op("HardSwish", y), n.const(weight))


def transposed(n, x):
    gains = gains_of(n)
    weight = gains.reshape(1, -1, 1, 1) * n.rng.normal(0, 0.5, (3, CHANNELS, 2, 2))
    y = n.op("ConvTranspose", x, n.const(weight), strides=[2, 2])
    return even_again(n, swish(n, y), gains)


def shut_gates(n, x):
    """Most gates are nearly shut, and what reads them makes up for it."""
    y = n.op("Relu", n.conv(x, (CHANNELS, 3, 3, 3)))
    opening = np.where(n.rng.permutation(CHANNELS) < 5, 0.9, 0.01)
    weight = n.const(n.rng.normal(0, 0.02, (CHANNELS, CHANNELS, 1, 1)))
    logits = n.const(np.log(opening / (1 - opening)))
    gate = n.op("Sigmoid", n.op("Conv", n.op("GlobalAveragePool", y), weight, logits))
    return even_again(n, n.op("Mul", y, gate), opening)


def decibels(got=None):
    x = images(32, seed=1)
    source = session("in.onnx")
    want = np.concatenate([source.run(None, {"x": one[None]})[0] for one in x])
    return worst_channel_db(result_of("out.json", x) if got is None else got(x), want)


@pytest.mark.parametrize("network", [plain, depthwise, dense, transposed, shut_gates])
def test_bands_are_exact_and_keep_the_accuracy(network):
    build(network)
    assert "bands: 1 layer cut into" in quantize("--verify", count=128)
    (layer,) = reported("bands")
    assert sum(layer["channels"]) == CHANNELS
    assert len(layer["channels"]) <= 4
    assert reported("float_layers") == []
    checks = load_json("report.json")["verification"]["rewrites"]
    assert {"sort-channels", "bands"} <= {c["rule"] for c in checks if not c["approximate"]}
    assert check_vectors("out.json", images(1, seed=2))["Table"] == len(layer["channels"])
    assert decibels() > 22


@pytest.mark.parametrize("network", [plain, depthwise, shut_gates])
def test_onnx_has_the_functions_and_no_lookup(network):
    build(network)
    quantize(output="out.onnx", count=128)
    assert "Gather" not in op_counts("out.onnx")
    assert decibels(lambda x: session("out.onnx").run(None, {"x": x})[0]) > 22


def before_leaky_relu(n, x):
    """A factor passes it, so each channel gets its own."""
    gains = gains_of(n)
    return even_again(n, n.op("LeakyRelu", loud(n, x, gains, (CHANNELS, 3, 3, 3))), gains)


def grouped(n, x):
    gains, y = gains_of(n), n.conv(x, (4, 3, 1, 1))
    return even_again(n, swish(n, loud(n, y, gains, (CHANNELS, 2, 1, 1), group=2)), gains)


def read_twice(n, x):
    gains = gains_of(n)
    y = loud(n, x, gains, (CHANNELS, 3, 3, 3))
    return n.add(even_again(n, n.op("HardSwish", y), gains), even_again(n, y, gains))


@pytest.mark.parametrize("network", [excitation, before_leaky_relu, grouped, read_twice])
def test_no_bands_where_they_do_not_pay_or_fit(network):
    build(network)
    assert "bands:" not in quantize("--verify", "--max-drop", 100)
    assert reported("bands") == []


def two_layers(n, x):
    gains, y = gains_of(n), n.op("Relu", n.conv(x, (16, 3, 3, 3)))
    return even_again(n, n.op("HardSwish", loud(n, y, gains, (CHANNELS, 16, 3, 3))), gains, 16)


@pytest.mark.parametrize("unit", [multiples(8), multiples(16) | {"buffer_bytes": 5000}])
def test_bands_stay_on_the_circuit(unit):
    build(two_layers, 1)
    flags = target(ENGINE | unit | {"then": CHAINS})
    quantize(*flags, "--fit", "--verify", "--emit-cpp", "cpp", count=128)
    (layer,) = reported("bands")
    placement = load_json("report.json")["placement"]
    astray = [own for own in placement["layers"] if own["unit"] == "cpu" and "intended" not in own]
    assert {own["type"] for own in astray} == {"Pad"}
    assert types_on(placement, "engine")["IntTable"] == len(layer["channels"]) > 1
    assert ("buffer_bytes" in unit) == (len(placement["jobs"]) > 2 + len(layer["channels"]))
    check_vectors("out.json", images(1), *flags)
    assert decibels() > 22
    if not SANITIZED:
        projects.build("cpp", *projects.EXACT_FLAGS)
        assert "right bits" in projects.self_test("cpp")
