"""--quantize: structure, exact integers, and accuracy against ONNX Runtime on the source."""

import json
from pathlib import Path

import numpy as np
import pytest

from integer_networks import (
    NETWORKS,
    build,
    excitation,
    images,
    quality,
    quantize,
    reported,
    residual,
    result_of,
    swish,
)
from integers import ROUNDINGS, check_vectors, read
from judge import HAS_WEBGPU, ROOT, SANITIZED, layers_of, load_json, opt, run, seeds, session
from net import Net
from networks import save
from sets import fashion_data

# Each bit gives 6 dB, and these networks round several times.
PRESETS = {"int8": 24, "int8-shift": 17, "w4a8": 14, "int16": 55}


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("network", NETWORKS)
def test_network_stays_in_integers(network, preset):
    build(network)
    quantize(arithmetic=preset)
    assert reported("float_layers") == []
    counts = check_vectors("out.json", images(1, seed=2))
    counts.pop("Rescale", None)
    assert counts == NETWORKS[network]
    assert quality() > PRESETS[preset]


def random_arithmetic(rng):
    weights, activations = int(rng.integers(2, 17)), int(rng.integers(4, 17))
    return {
        "weight_bits": weights,
        "activation_bits": activations,
        "accumulator_bits": int(rng.integers(weights + activations + 2, 65)),
        "weight_scales": str(rng.choice(["channel", "tensor"])),
        "zero_points": bool(rng.integers(2)),
        "rescale": str(rng.choice(["multiplier", "shift"])),
        "multiplier_bits": int(rng.choice([2, 3, 8, 16, 31])),
        "rounding": str(rng.choice(ROUNDINGS)),
        "table_bits": int(rng.integers(4, 17)),
    }


@pytest.mark.parametrize("seed", seeds(48))
def test_any_combination_of_keys(seed):
    keys = random_arithmetic(np.random.default_rng(seed))
    build(list(NETWORKS)[seed % len(NETWORKS)])
    quantize("--max-drop", 100, arithmetic=keys)
    assert reported("arithmetic") == keys
    check_vectors("out.json", 5 * images(1, seed))
    manifest = load_json("vectors/manifest.json")
    tensors = manifest["tensors"]
    table_inputs = {layer["inputs"][0] for layer in manifest["layers"] if "table" in layer}
    for layer in manifest["layers"]:
        out = tensors[layer["output"]]
        assert out["bits"] == keys["activation_bits"] or layer["output"] in table_inputs
        assert keys["zero_points"] or out["zero_point"] == 0
        assert keys["rescale"] == "multiplier" or np.log2(np.float32(out["scale"])) % 1 == 0
        assert all(
            abs(m) < 2 ** (keys["multiplier_bits"] - 1) for m in layer.get("multipliers", [])
        )
        assert "table" not in layer or tensors[layer["inputs"][0]]["bits"] <= keys["table_bits"]
        if "weight" in layer:
            assert tensors[layer["weight"]]["bits"] == keys["weight_bits"]
            assert keys["weight_scales"] == "channel" or len(layer["multipliers"]) == 1
            assert keys["rescale"] == "multiplier" or set(layer["multipliers"]) == {1}
    narrowest = min(keys["weight_bits"] + 1, keys["activation_bits"], keys["table_bits"], 8)
    assert quality() > 4.5 * narrowest - 13  # Above the 0 dB of an output that is all zeros.


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_no_rounding_leaves_a_bias(rounding):
    build(residual)
    quantize(arithmetic={"rounding": rounding})
    assert quality() > 30
    x = images(512, seed=1)
    error = result_of("out.json", x) - session("in.onnx").run(None, {"x": x})[0]
    steps = error.mean() / reported("layers")[-1]["scale"]
    assert abs(steps) < 0.1  # Flooring with no correction leaves half a step.


def test_equalization_is_checked_as_exact():
    def uneven(n, x):
        gains = np.float32([0.01, 0.1, 1, 10]).reshape(4, 1, 1, 1)
        y = n.conv(x, (4, 3, 3, 3), n.const(gains * n.rng.standard_normal((4, 3, 3, 3))))
        weight = n.rng.standard_normal((4, 4, 1, 1)) / gains.reshape(1, 4, 1, 1)
        return n.conv(n.op("Relu", y), (4, 4, 1, 1), n.const(weight))

    build(uneven)
    quantize("--verify")
    verification = load_json("report.json")["verification"]
    checks = [check for check in verification["rewrites"] if check["rule"] == "equalize"]
    assert verification["status"] == "passed"
    assert len(checks) == 3
    assert all(not c["approximate"] and c["error"]["relative"] < 1e-5 for c in checks)


def test_same_bytes_on_any_number_of_threads():
    build(excitation)
    for threads in (1, 3):
        quantize("--threads", threads, "--weights", "inline", output=f"{threads}.json")
    assert Path("1.json").read_bytes() == Path("3.json").read_bytes()


def test_decoding_stays_in_float_with_its_reason():
    def detector(n, x):
        y = n.conv(swish(n, n.conv(x, (8, 3, 3, 3))), (6, 8, 1, 1), bias=True)
        y = n.op("Sigmoid", n.op("Reshape", y, n.ints(0, 6, -1)))
        boxes, scores = n.multi("Split", 2, y, n.ints(4, 2), axis=1)
        return n.op("Concat", n.op("Mul", boxes, n.const(640.0)), scores, axis=1)

    build(detector)
    assert "and 4 more: it follows the last Conv or Dense" in quantize()
    assert [layer["type"] for layer in reported("float_layers")] == [
        "Reshape",
        "Sigmoid",
        "Split",
        "Mul",
        "Concat",
    ]
    assert quality() > 40


@pytest.mark.parametrize(
    ("middle", "reason"),
    [
        (lambda n, y: n.op("LRN", y, size=3), "LRN has no integer form"),
        (lambda n, y: n.op("Resize", y, "", n.const([1, 1, 2, 2]), mode="linear"), "nearest pixel"),
        (lambda n, y: n.conv(n.op("Softmax", y, axis=1), (4, 4, 1, 1)), "decodes probabilities"),
    ],
)
def test_island_of_floats(middle, reason):
    build(lambda n, x: n.conv(n.op("Relu", middle(n, n.conv(x, (4, 3, 3, 3)))), (4, 4, 1, 1)))
    assert reason in quantize()
    assert layers_of("out.json").count("IntConv") == 2
    assert quality() > 25


def test_mean_of_any_size_needs_a_shape():
    n = Net("any")
    y = n.op("GlobalAveragePool", n.conv(n.input("n", 3, "h", "w"), (4, 3, 1, 1)))
    save(n, n.conv(y, (4, 4, 1, 1)))
    assert "which --input-shape gives" in quantize()
    assert "--input-shape" not in quantize("--input-shape", "1x3x8x8")


def test_named_layers_stay_in_float():
    build(residual)
    quantize()
    first, *_, last = (layer["name"] for layer in reported("layers") if "weight_bits" in layer)
    quantize("--keep-float", f"{first},{last[:-1]}*")
    kept = [
        layer["name"] for layer in reported("float_layers") if "--keep-float" in layer["reason"]
    ]
    assert kept == [first, last]
    assert {"Conv2D+relu", "Dense", "IntConv"} <= set(layers_of("out.json"))
    assert "'nothing*' names no layer" in quantize("--keep-float", "nothing*", code=1)
    assert "--keep-float names it" in quantize("--keep-float", "*", code=1)


def test_own_activation_becomes_a_table():
    operator = {"name": "Bump", "inputs": ["x"], "body": "x / (1 + x * x)"}
    Path("ops.json").write_text(json.dumps({"operators": [operator]}))
    rule = {"name": "r", "match": "Softsign(x)", "replace": "Bump(x)", "approximate": True}
    Path("rule.json").write_text(json.dumps({"rules": [rule]}))
    build(lambda n, x: n.conv(n.op("Softsign", n.conv(x, (4, 3, 1, 1))), (4, 4, 1, 1)))
    opt("--ops", "ops.json", "--rules", "rule.json", "in.onnx", "-o", "own.json")
    opt("own.json", "-o", "own.onnx")
    quantize(source="own.json")
    assert layers_of("out.json") == ["Dequantize", "IntConv", "IntConv", "IntTable", "Quantize"]
    assert quality(source="own.onnx") > 28


def test_unlike_channels_are_equalized():
    def lopsided(n, x):
        sizes = np.geomspace(1, 300, 6)[:, None, None, None]
        y = n.conv(x, (6, 3, 1, 1), n.const(n.rng.normal(0, 1, (6, 3, 1, 1)) * sizes))
        weight = n.const(n.rng.normal(0, 1, (6, 1, 3, 3)) / sizes)
        return n.conv(n.op("Relu", y), (6, 1, 3, 3), weight, group=6)

    build(lopsided)
    quantize(arithmetic="int8-shift")
    assert quality() > 22


def test_scale_that_cannot_fold_stays_one_table():
    def scaled(n, x):
        y = n.op("Relu", n.conv(x, (6, 3, 3, 3)))
        z = n.add(y, n.op("Relu", n.conv(y, (6, 6, 1, 1))))
        return n.conv(n.add(y, n.op("Mul", z, n.const(0.2))), (4, 6, 1, 1))

    build(scaled)
    quantize()
    assert check_vectors("out.json", images(1)) == {"Conv": 3, "Add": 2, "Table": 1}
    assert quality() > 28


def test_huge_weights_on_a_dead_channel_decide_no_scale():
    def dead(n, x):
        y = n.op("Relu", n.op("Conv", x, n.random(4, 3, 1, 1), n.const([0, 0, 0, -99])))
        return n.op(
            "Conv", y, n.const(n.rng.normal(0, 1, (4, 4, 1, 1)) * [[[1]], [[1]], [[1]], [[500]]])
        )

    build(dead)
    quantize()
    assert quality() > 28


def test_constant_tensors_zero_channels_and_huge_biases():
    def degenerate(n, x):
        weight = n.rng.normal(0, 0.5, (6, 3, 1, 1)) * np.reshape(
            [0, 0, 1e-12, 1, 1, 1], (6, 1, 1, 1)
        )
        y = n.op("Relu", n.op("Conv", x, n.const(weight), n.const([0, 2, 1, -1e12, 0, 0])))
        dead = n.op("Relu", n.op("Conv", y, n.const(np.zeros((6, 6, 1, 1)))))
        return n.conv(n.add(y, dead), (4, 6, 1, 1))

    build(degenerate)
    for preset in ("int8", "int8-shift"):
        quantize(arithmetic=preset)
        check_vectors("out.json", images(1))
        assert quality() > 28


def test_accumulators_never_overflow():
    build(lambda n, x: n.conv(n.op("Relu", n.conv(x, (16, 3, 3, 3))), (4, 16, 3, 3)))
    assert "constrained" not in quantize()
    wide = [layer for layer in reported("layers") if "weight_bits" in layer]
    assert all(12 < w["accumulator_bits_seen"] <= w["accumulator_bits_worst"] < 24 for w in wide)
    assert "2 layers were constrained" in quantize(arithmetic={"accumulator_bits": 17})
    check_vectors("out.json", images(1))
    manifest = load_json("vectors/manifest.json")
    for layer, entry in zip(manifest["layers"], reported("layers")[1:], strict=True):
        weight, bias = (read("vectors", manifest["tensors"][layer[k]]) for k in ("weight", "bias"))
        products = weight[..., None] * (np.array([-128, 127]) - layer["input_zero_points"][0])
        assert (bias + products.max(-1).sum((1, 2, 3))).max() < 2**16
        assert (bias + products.min(-1).sum((1, 2, 3))).min() >= -(2**16)
        assert (entry["accumulator_bits_worst"], entry["constrained"]) == (17, True)
    assert quality() > 12


def test_narrowest_widths_that_keep_the_accuracy():
    build(residual)
    np.save("samples.npy", images(300, seed=5))

    def widths(drop):
        quantize(
            "--samples", "samples.npy", "--max-drop", drop, arithmetic={"weight_bits": [8, 2, 4]}
        )
        assert load_json("report.json")["accuracy"]["agreement"] >= 100 - drop
        return [layer["weight_bits"] for layer in reported("layers") if "weight_bits" in layer]

    assert widths(100) == [2] * 4
    assert 2 * 4 < sum(widths(4)) < 8 * 4
    assert "without --max-drop" in quantize(arithmetic={"weight_bits": [4, 8]})


def test_summary_report_and_drawing():
    build(residual)
    text = quantize(arithmetic="w4a8")
    count = 8 * 27 + 8 * 9 + 8 * 8 + 5 * 8
    assert f"weights: {count // 2} bytes, where float32 takes {4 * count:,}" in text
    assert reported("weight_bytes") == count // 2
    assert "Layers that add most error" in text
    assert quantize("--explain", arithmetic="w4a8").count("Layers that add most error") == 1
    drawing = Path("out.dot").read_text()
    assert "4-bit weights, 32-bit sums" in drawing
    assert f"8 bits, scale {reported('layers')[1]['scale']:.4g}" in drawing


@pytest.mark.parametrize("form", ["out.json", "out.onnx"])
def test_chains_survive(form):
    def block(n, x):
        y = n.op("Relu", n.conv(x, (4, 3, 3, 3)))
        return n.conv(n.add(y, n.op("HardSwish", n.conv(y, (4, 4, 1, 1)))), (4, 4, 1, 1))

    unit = {
        "name": "engine",
        "op": "Conv",
        "kernel": [1, 3],
        "pad": [0, 1],
        "then": [[], ["Relu"], ["HardSwish", "Add"]],
    }
    Path("target.json").write_text(json.dumps({"units": [unit], "arithmetic": "int8-shift"}))
    build(block, 1)
    quantize("--target", "target.json", "--require-target", output=form)
    assert reported("arithmetic")["rescale"] == "shift"
    assert load_json("report.json")["placement"]["transfer_bytes"] == (3 + 4) * 64
    opt(form, "--target", "target.json", "--require-target")


def test_camera_bytes_reach_the_first_conv_as_they_are():
    build(residual, 1)
    pixels = np.random.default_rng(0).integers(0, 256, (40, 8, 8, 3), np.uint8)
    np.save("pixels.npy", pixels)
    flags = ["--pixel-input", "--mean", 0.5, "--std", 0.25, "--calibration", "pixels.npy"]
    opt("-O", "--quantize", *flags, "in.onnx", "-o", "out.json")
    check_vectors("out.json", pixels[:1])
    manifest = load_json("vectors/manifest.json")
    first = read("vectors", manifest["tensors"][manifest["layers"][0]["inputs"][0]])
    np.testing.assert_array_equal(first + 128, pixels[:1])


def test_float16_keeps_its_interface():
    build(residual, dtype=np.float16)
    quantize("--verify")
    assert result_of("out.json", images(2).astype(np.float16)).dtype == np.float16
    opt("out.json", "-o", "out.onnx", "--verify")


@pytest.mark.parametrize(
    ("arithmetic", "message"),
    [
        ("int9", "did you mean 'int8'"),
        ({"weight_bits": 1}, "'weight_bits': it is 1, and must be from 2 to 16"),
        ({"weight_bits": []}, "'weight_bits': an empty list"),
        ({"activation_bits": 17}, "'activation_bits'"),
        ({"accumulator_bits": 12}, "'accumulator_bits' is 12"),
        ({"accumulator_bits": 65}, "'accumulator_bits'"),
        ({"multiplier_bits": 33}, "'multiplier_bits'"),
        ({"table_bits": 40}, "'table_bits'"),
        ({"rounding": "half_evn"}, "did you mean 'half_even'"),
        ({"zero_points": "yes"}, "'zero_points'"),
        ({"weights_bits": 4}, "did you mean 'weight_bits'"),
    ],
)
def test_impossible_arithmetic(arithmetic, message):
    build(residual)
    assert message in quantize(arithmetic=arithmetic, code=1)
    assert not Path("out.json").exists()


def test_refusals():
    build(residual)
    assert "needs --calibration" in opt("--quantize", "in.onnx", code=1)
    assert "--quantize" in opt("--arithmetic", "int8", "in.onnx", code=2)
    assert "too few" in quantize(count=2)
    assert "integer layers already" in opt("--quantize", "out.json", code=1)
    if HAS_WEBGPU:
        assert "no kernels for integer layers" in run("out.json", "--device", "webgpu", code=1)
    build(lambda n, x: n.op("Relu", x))
    assert "no Conv or Dense" in quantize(code=1)
    build(lambda n, x: n.conv(x, (1, 3, 1, 1), n.const(np.full((1, 3, 1, 1), np.nan))))
    assert "NaN" in quantize(code=1)


@pytest.mark.skipif(SANITIZED, reason="it takes minutes there")
@pytest.mark.parametrize("preset", ["int8", "int8-shift"])
def test_trained_mobileone(preset):
    """Its merged blocks leave a plain quantizer near chance."""
    np.save("calibration.npy", fashion_data("train")[0][:256])
    x, labels = fashion_data("t10k")
    np.savez("test.npz", input=x[:2000], labels=labels[:2000])
    data = ["--calibration", "calibration.npy", "--samples", "test.npz", "--max-drop", 0.6]
    source = ROOT / "tests/trained/fashion_mobileone.onnx"
    opt("-O", "--quantize", "--arithmetic", preset, *data, source, "-o", "out.json")
    run("out.json", "-i", "test.npz", "-o", "y.npy")
    assert (np.load("y.npy").argmax(1) == labels[:2000]).mean() > 0.915
