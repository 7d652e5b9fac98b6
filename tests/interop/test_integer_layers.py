"""Hand-written integer layers, on ties and at the extremes, against unbounded integers."""

import json
import platform
from pathlib import Path

import numpy as np
import pytest

from integer_networks import NETWORKS, build, excitation, images, pyramid, quantize, residual
from integers import LAYER_ROUNDINGS, check_vectors, divide
from judge import load_json, opt, run, run_on, seeds

EVERY_INT16 = np.arange(-(2**15), 2**15).astype(np.int16)


def dtype_of(bits):
    return "int8" if bits <= 8 else "int16"


def model(kind, shape, tensors=(), inputs=("x",), input_bits=16, bits=16, **attrs):
    """One layer. `tensors` are its stored operands."""
    tensors = dict(tensors)
    attrs = {
        "input_scales": [1] * len(inputs),
        "input_zero_points": [0] * len(inputs),
        "input_bits": [input_bits] * len(inputs),
        "scale": 1,
        "zero_point": 0,
        "bits": bits,
        "min": -(2 ** (bits - 1)),
        "max": 2 ** (bits - 1) - 1,
        "rounding": "half_up",
    } | attrs
    document = {
        "format": "ceras",
        "version": 2,
        "inputs": [
            {"name": n, "dtype": dtype_of(input_bits), "shape": list(shape)} for n in inputs
        ],
        "outputs": ["y"],
        "layers": [{"name": "y", "type": kind, "inputs": [*inputs, *tensors], "attrs": attrs}],
        "tensors": {k: {"dtype": v.dtype.name, "data": v.tolist()} for k, v in tensors.items()},
    }
    Path("m.json").write_text(json.dumps(document))
    return "m.json"


def product(kind, shape, weight, bias, multipliers, shifts, **attrs):
    tensors = {"w": weight, "b": np.int64(bias), "m": np.int32(multipliers), "s": np.int8(shifts)}
    attrs = {"weight_bits": 8 * weight.itemsize, "accumulator_bits": 64} | attrs
    return model(kind, shape, tensors, **attrs)


@pytest.mark.parametrize("rounding", LAYER_ROUNDINGS)
def test_ties(rounding):
    want = {
        "half_up": [-2, -1, 0, 1, 2, 3],
        "half_even": [-2, -2, 0, 0, 2, 2],
        "half_away": [-3, -2, -1, 1, 2, 3],
        "floor": [-3, -2, -1, 0, 1, 2],
        "tflite": [-2, -1, 0, 1, 2, 3],
    }
    halve = model("IntRescale", [6], multipliers=[1], shifts=[1], rounding=rounding)
    assert run_on(halve, {"x": np.int16([-5, -3, -1, 1, 3, 5])})["y"].tolist() == want[rounding]


@pytest.mark.parametrize("rounding", LAYER_ROUNDINGS)
@pytest.mark.parametrize(
    ("multiplier", "shift"),
    [(1, 0), (3, -2), (1, -31), (-3, 2), (2**31 - 1, 31), (2**30, 46), (5, 62)],
)
def test_rescale_of_every_number(rounding, multiplier, shift):
    attrs = {"multipliers": [multiplier], "shifts": [shift], "rounding": rounding}
    layer = model("IntRescale", [2**16], input_zero_points=[-7], zero_point=9, min=-30000, **attrs)
    want = divide((EVERY_INT16.astype(object) + 7) * multiplier, shift, rounding) + 9
    np.testing.assert_array_equal(run_on(layer, {"x": EVERY_INT16})["y"], want.clip(-30000, 32767))


@pytest.mark.parametrize("rounding", LAYER_ROUNDINGS)
def test_products_beyond_64_bits(rounding):
    """Each bias puts the middle input on a tie."""
    cases = [
        (k * 2**p + 2 ** (p - 1), 2**30, p + 30) for p in (24, 31, 32) for k in (-300, -1, 0, 5)
    ]
    cases += [(k * 2**45, 1, 46) for k in (-7, -5, 5, 7)] + [(k * 2**31, 1, 32) for k in (-3, 3)]
    cases += [
        (b, m, s) for b in (2**62, -(2**62), 2**40 + 1) for m, s in [(2**31 - 1, 62), (-3, 0)]
    ]
    bias, multipliers, shifts = zip(*cases)
    weight = np.ones((len(cases), 1), np.int16)
    layer = product("IntDense", [5, 1], weight, bias, multipliers, shifts, rounding=rounding)
    assert check_vectors(layer, np.int16([[-32768], [-1], [0], [1], [32767]])) == {"Dense": 1}


@pytest.mark.parametrize("rounding", LAYER_ROUNDINGS)
@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize(
    ("kind", "multipliers", "shift"),
    [
        ("Add", [1, 2], 2),
        ("Add", [20417, -31002], 15),
        ("Add", [2**31 - 1, 2**31 - 1], 32),
        ("Add", [1, 1], -1),
        ("Mul", [1], 3),
        ("Mul", [2**31 - 1], 48),
        ("Mul", [16385], 22),
    ],
)
def test_pairs(rounding, bits, kind, multipliers, shift):
    low = -(2 ** (bits - 1))
    values = np.unique([*range(-20, 20), *range(low, low + 9), *range(-low - 9, -low)])
    a, b = (grid.astype(dtype_of(bits)) for grid in np.meshgrid(values, values))
    zeros = [low, 3]
    attrs = {"multipliers": multipliers, "shifts": [shift], "input_zero_points": zeros}
    layer = model(f"Int{kind}", a.shape, (), "ab", bits, bits, rounding=rounding, **attrs)
    x, y = a.astype(object) - zeros[0], b.astype(object) - zeros[1]
    exact = x * y * multipliers[0] if kind == "Mul" else x * multipliers[0] + y * multipliers[1]
    want = divide(exact, shift, rounding).clip(low, -low - 1)
    np.testing.assert_array_equal(run_on(layer, {"a": a, "b": b})["y"], want)


def random_conv(seed):
    """Returns the model and an input. Every third has only the extremes of its types."""
    rng = np.random.default_rng(seed)
    bits, weight_bits, out_bits = rng.choice(
        [(8, 8, 8)] * 6 + [(16, 16, 16), (8, 16, 8), (16, 8, 8), (8, 8, 16)]
    )

    def numbers(shape, width):
        low = -(2 ** (int(width) - 1))
        values = (
            rng.choice([low, -low - 1], shape) if seed % 3 == 0 else rng.integers(low, -low, shape)
        )
        return values.astype(dtype_of(width))

    groups, inputs, outputs = [
        (1, rng.integers(1, 5), rng.integers(1, 70)),
        (1, rng.integers(1, 200), rng.integers(1, 140)),
        (rng.integers(2, 100), 1, rng.choice([1, 1, 1, 2])),
        (rng.integers(2, 5), rng.integers(2, 20), rng.integers(1, 20)),
    ][seed % 4]
    kernel = rng.choice([(1, 1), (3, 3), (3, 3), (5, 5), (2, 3), (7, 1)])
    shape = [
        int(n)
        for n in (rng.integers(1, 3), groups * inputs, *(2 * kernel + rng.integers(0, 12, 2)))
    ]
    weight = numbers((groups * outputs, inputs, *kernel), weight_bits)
    count, typical = (
        len(weight) if seed % 5 else 1,
        bits + weight_bits + np.log2(weight[0].size) / 2,
    )
    size = int(rng.choice([1, 15, 15, 30]))
    layer = product(
        "IntConv",
        shape,
        weight,
        rng.integers(-(2 ** int(typical - 3)), 2 ** int(typical - 3), len(weight)),
        rng.integers(2 ** (size - 1), 2**size, count),
        rng.integers(-3, 2, count) + int(typical - out_bits + size - 2),
        input_bits=int(bits),
        bits=int(out_bits),
        group=int(groups),
        strides=rng.choice([[1, 1], [1, 1], [2, 2], [1, 3]]).tolist(),
        dilations=rng.choice([[1, 1], [1, 1], [1, 1], [2, 1], [1, 2]]).tolist(),
        pads=rng.integers(0, [*kernel, *kernel]).tolist(),
        input_zero_points=[int(numbers(1, bits)[0])],
        zero_point=int(rng.integers(-50, 50)),
        min=int(rng.choice([-128, -60])),
        rounding=LAYER_ROUNDINGS[rng.integers(5)],
    )
    return layer, numbers(shape, bits)


CPU_FLAGS = {"vbmi": "avx512vbmi", "vnni": "avx512_vnni", "avx2": "avx2", "sse2": "sse2"}


@pytest.fixture(params=CPU_FLAGS if platform.machine() == "x86_64" else ["native"])
def each_cpu(request, monkeypatch):
    flag = CPU_FLAGS.get(request.param)
    if flag and flag not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this processor has no {flag}")
    monkeypatch.setenv("CERAS_CPU", request.param)


@pytest.mark.parametrize("network", [excitation, pyramid, residual])
@pytest.mark.parametrize("arithmetic", ["int8", "int16", {"rounding": "half_away"}], ids=str)
def test_whole_networks(network, arithmetic, each_cpu):
    build(network)
    quantize(arithmetic=arithmetic, count=8)
    assert check_vectors("out.json", 2 * images(1))["Conv"] == NETWORKS[network]["Conv"]


def check_conv(layer, x):
    assert check_vectors(layer, x) == {"Conv": 1}
    np.testing.assert_array_equal(*(run_on(layer, {"x": x}, "--threads", n)["y"] for n in (1, 3)))


@pytest.mark.parametrize("seed", seeds(60))
def test_random_convolutions(seed, each_cpu):
    check_conv(*random_conv(seed))


def narrow_conv(x, weight, bias, multipliers, shifts, **attrs):
    attrs |= {"input_bits": 8, "bits": 8}
    check_conv(product("IntConv", x.shape, weight, bias, multipliers, shifts, **attrs), x)


@pytest.mark.parametrize("seed", seeds(12))
def test_random_windows_in_tiles(seed, each_cpu):
    """The shapes that take Winograd's algorithm where there is no dot product of bytes."""
    rng = np.random.default_rng(seed)
    groups, inputs, outputs = 1 + seed % 2, 4 * rng.integers(4, 12), rng.integers(16, 41)
    sides = rng.integers(6, [(12, 12), (40, 9), (9, 110)][seed % 3])
    values = [-128, 127] if seed % 4 == 0 else range(-128, 128)
    narrow_conv(
        np.int8(rng.choice(values, (rng.integers(1, 3), groups * inputs, *sides))),
        np.int8(rng.choice(values, (groups * outputs, inputs, 3, 3))),
        rng.integers(-9999, 9999, groups * outputs),
        rng.integers(2**14, 2**15, groups * outputs),
        [26],
        group=groups,
        pads=rng.integers(0, 3, 4).tolist(),
        input_zero_points=[int(rng.choice(values))],
        rounding=LAYER_ROUNDINGS[rng.integers(5)],
    )


@pytest.mark.parametrize("inputs", [2048, 3644])
def test_largest_sums_of_tiles(inputs, each_cpu):
    """Four times the second sum does not fit 32 bits."""
    x = np.full((1, inputs, 6, 6), -128, np.int8)
    weight = np.full((16, inputs, 3, 3), -128, np.int8)
    layer = product("IntConv", x.shape, weight, [0] * 16, [1], [23], input_bits=8, bits=8)
    assert (run_on(layer, {"x": x})["y"] == round(9 * inputs * 2**14 / 2**23)).all()


@pytest.mark.parametrize("rounding", ["half_up", "floor"])
@pytest.mark.parametrize("group", [1, 19])
def test_results_just_below_a_step(rounding, group, each_cpu):
    """Rounded to the nearest float32, these would reach the step."""
    x = np.int8(np.arange(-128, 128).reshape(16, 16) * np.ones((1, 19, 1, 1)))
    weight = np.eye(19, dtype=np.int8) if group == 1 else np.ones((19, 1), np.int8)
    attrs = {"group": group, "rounding": rounding, "zero_point": 60}
    narrow_conv(x, weight[..., None, None], range(19), [2**24 - 1], [25], **attrs)


@pytest.mark.parametrize("side", [1, 3, 5, 7])
@pytest.mark.parametrize(("group", "least"), [(1, -128), (1, -9), (70, -10), (70, -9)])
def test_two_roundings_on_every_tie(side, group, least, each_cpu):
    """Each window passes its middle on. The shifts lie on both sides of the first rounding's."""
    x = np.int8(np.arange(-128, 128).reshape(16, 16) * np.ones((1, 70, 1, 1)))
    weight = np.zeros((70, 70 // group, side, side), np.int8)
    weight[..., side // 2, side // 2] = np.eye(70) if group == 1 else 1
    multipliers = np.resize([2**30, 2**31 - 1, 3 * 2**29, 2**30 + 1, 0], 70)
    shifts = np.resize([29, 30, 31, 32, 33, 34, 62], 70)
    attrs = {"group": group, "rounding": "tflite", "zero_point": -9, "pads": [side // 2] * 4}
    narrow_conv(x, weight, range(-35, 35), multipliers, shifts, min=least, **attrs)


def test_it_stays_one_line_with_integer_weights():
    layer, _ = random_conv(1)
    opt(layer, "-O", "-o", "out.json", "--verify")
    document = load_json("out.json")
    assert (document["version"], document["tensors"]["w"]["dtype"][:3]) == (2, "int")
    assert (
        sum(
            "IntConv" in line and "zero_point" in line
            for line in Path("out.json").read_text().splitlines()
        )
        == 1
    )


@pytest.mark.parametrize(
    ("attrs", "message"),
    [
        ({"accumulator_bits": 16}, "its accumulator can need 17 bits"),
        ({"rounding": "nearest"}, "'rounding' is 'nearest'"),
        ({"zero_point": 200}, "'zero_point' has 200"),
        ({"min": 5, "max": 4}, "'max' has 4"),
        ({"scale": 0}, "'scale' must be positive"),
        ({"shifts": [63]}, "'shifts' has 63"),
        ({"multipliers": [1, 2, 3]}, "the outputs and input 4"),
        ({"input_zero_points": []}, "an entry for each input"),
    ],
)
def test_refusals(attrs, message):
    attrs = {"multipliers": [1], "shifts": [8], "bits": 8, "input_bits": 8} | attrs
    layer = product("IntDense", [1, 3], np.full((2, 3), 127, np.int8), [0, 0], **attrs)
    assert message in run(layer, code=1)
