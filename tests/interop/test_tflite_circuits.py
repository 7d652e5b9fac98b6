"""TFLite's integers on a circuit, and our own models in TFLite's arithmetic."""

from pathlib import Path

import numpy as np
import pytest

import integer_networks as own
import projects
from circuits import ENGINE, multiples, placement_of, target, types_on
from integers import check_vectors, read
from judge import SANITIZED, layers_of, load_json, opt, run
from lite import SAME, Lite, in_litert, in_micro
from lite_networks import residual_classifier, resizes

ON_ENGINE = ["--target", "int8-engine", "--set", "arithmetic=tflite"]
compiles = pytest.mark.skipif(SANITIZED, reason="it compiles the emitted code")


def classifier(dtype="int8"):
    net = Lite(dtype)
    net.save(*residual_classifier(net))
    return net


def assert_emitted_code_gives(judge, net, *flags):
    feed = net.feed()
    np.savez("x.npz", **feed)
    opt("m.tflite", *flags, "--samples", "x.npz", "--emit-cpp", "cpp", "--report", "report.json")
    projects.build("cpp", *projects.QUICK_FLAGS)
    assert "right bits" in projects.self_test("cpp", "--save", "y")
    wanted = judge("m.tflite", feed)
    for got, want in zip(projects.stored_sample("cpp", wanted), wanted):
        np.testing.assert_array_equal(got, want)


@compiles
def test_emitted_code_with_tiles_on_an_engine():
    assert_emitted_code_gives(in_micro, classifier(), *ON_ENGINE, "--set=units.0.buffer_bytes=8000")
    placement = load_json("report.json")["placement"]
    assert placement["mac_share"] > 0.9 and len(placement["jobs"]) > 8
    assert types_on(placement, "engine")["IntAdd"] == 2


@compiles
def test_emitted_code_of_uint8():
    net = Lite("uint8")
    net.save(*residual_classifier(net), *resizes(net)[:3])
    assert_emitted_code_gives(in_litert, net)


def test_only_a_circuit_with_tflites_arithmetic_takes_it():
    classifier()
    placement = placement_of("--target", "int8-engine", source="m.tflite")
    assert placement["mac_share"] == 0
    assert any("it rounds tflite" in layer.get("reason", "") for layer in placement["layers"])
    for flags in (ON_ENGINE, ["--target", "int8-engine", "--arithmetic", "tflite"]):
        assert placement_of(*flags, source="m.tflite")["mac_share"] > 0.9


def test_a_frame_has_a_time_whatever_the_layers():
    net = Lite("uint8")
    net.save(*residual_classifier(net), *resizes(net))
    flags = target(
        ENGINE | multiples(8) | {"macs_per_cycle": 64}, clock_mhz=100, arithmetic="tflite"
    )
    assert placement_of(*flags, source="m.tflite")["estimate"]["cpu_ms"] > 0


def test_vectors_hold_every_tensor_of_tflite_micro():
    net = classifier()
    (x,) = (feed := net.feed()).values()
    assert check_vectors("m.tflite", x, *ON_ENGINE)["Softmax"] == 1
    manifest = load_json("vectors/manifest.json")
    layers = {layer["name"]: layer for layer in manifest["layers"]}
    results = [op.outputs[0] for op in net.graph.operators]
    for index, want in zip(results, in_micro(net.save(*results, path="all.tflite"), feed)):
        got = read("vectors", manifest["tensors"][layers[f"t{index}"]["output"]])
        np.testing.assert_array_equal(np.moveaxis(got, 1, -1), want)
    run("m.tflite", "-i", "one.npy", "--compare", "vectors", *ON_ENGINE)


@pytest.mark.parametrize("network", own.NETWORKS)
def test_our_models_in_tflites_arithmetic(network):
    own.build(network)
    own.quantize(arithmetic="int8")
    usual = own.quality()
    own.quantize("--verify", arithmetic="tflite")
    assert own.quality() > usual - 3
    check_vectors("out.json", own.images(1))
    manifest = load_json("vectors/manifest.json")
    for layer in manifest["layers"]:
        if "weight" in layer:
            assert read("vectors", manifest["tensors"][layer["weight"]]).min() >= -127
            assert all(2**30 <= m < 2**31 for m in layer["multipliers"])


def test_our_layers_equal_tflite_micros():
    """Each layer is rebuilt as a TFLite model from its scales alone."""

    def network(n, x):
        y = n.add(n.op("Relu", n.conv(x, (3, 3, 3, 3), bias=True)), x)
        y = n.op("AveragePool", y, kernel_shape=[3, 3], pads=[1] * 4)
        return n.conv(n.op("GlobalAveragePool", y), (2, 3, 1, 1))

    own.build(network, 1)
    own.quantize(arithmetic="tflite")
    check_vectors("out.json", own.images(1))
    manifest = load_json("vectors/manifest.json")
    checked = set()
    for layer in manifest["layers"]:
        if layer["type"] not in ("Add", "AveragePool", "Mean"):
            continue
        *given, result = (manifest["tensors"][name] for name in [*layer["inputs"], layer["output"]])
        *arrays, want = (
            np.int8(read("vectors", t)).transpose(0, 2, 3, 1) for t in [*given, result]
        )
        net, grid = Lite("int8"), (result["scale"], result["zero_point"])
        x = [net.input(*a.shape, grid=(t["scale"], t["zero_point"])) for a, t in zip(arrays, given)]
        if layer["type"] == "Add":
            y = net.op("ADD", x, None, "Add", grid)
        elif layer["type"] == "Mean":
            y = net.op("MEAN", [*x, net.ints([1, 2])], want.shape, "Reducer", grid, keepDims=True)
        else:
            y = net.pool("AVERAGE_POOL_2D", *x, (3, 3), (1, 1), SAME)
        feed = dict(enumerate(map(np.ascontiguousarray, arrays)))
        np.testing.assert_array_equal(in_micro(net.save(y), feed)[0], want)
        checked.add(layer["type"])
    assert len(checked) == 3 and "IntAdd" in layers_of("out.json")


def test_the_rounding_needs_its_multipliers():
    own.build(own.residual)
    assert "'multiplier_bits' of 32" in own.quantize(arithmetic={"rounding": "tflite"}, code=1)
    assert not Path("out.json").exists()
