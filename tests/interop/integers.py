"""Recomputes test vectors in Python's unbounded integers. It shares no code with the product."""

from collections import Counter
from pathlib import Path

import numpy as np

from judge import load_json, run

ROUNDINGS = ["half_up", "half_even", "half_away", "floor"]
# The last one takes only multipliers of 32 bits in an arithmetic, and any in a layer.
LAYER_ROUNDINGS = [*ROUNDINGS, "tflite"]


def read(folder, tensor):
    words = (Path(folder) / tensor["file"]).read_text().split()
    values = np.array([int(word, 16) for word in words], object)
    assert not (values >> tensor["bits"]).any()
    values -= (values >> (tensor["bits"] - 1)) << tensor["bits"]
    axes = tensor.get("axes", range(len(tensor["shape"])))
    stored = values.astype(np.int64).reshape([tensor["shape"][axis] for axis in axes])
    return stored.transpose(np.argsort(axes))


def divide(values, shift, rounding):
    """values / 2**shift."""
    values, shift = np.asarray(values).astype(object), np.asarray(shift).astype(object)
    if rounding == "tflite":
        first = divide(values, np.minimum(shift, 31), "half_up")
        return divide(first, np.maximum(shift - 31, 0), "half_away")
    values, unit = values * 2 ** np.maximum(-shift, 0), 2 ** np.maximum(shift, 0)
    floor, twice = values // unit, values % unit * 2
    tie = {"half_up": True, "half_even": floor % 2 == 1, "half_away": floor >= 0, "floor": False}
    return floor + ((twice > unit) & (rounding != "floor") | (twice == unit) & tie[rounding])


def taps(x, layer, size, filler=0):
    """For each tap of the window, what it reads at each of the `size` positions."""
    rank, kernel = len(size), layer["kernel_shape"]
    ends = [(0, 0), (0, 0), *zip(layer["pads"][:rank], layer["pads"][rank:])]
    x = np.pad(x, ends, constant_values=filler)
    x = np.pad(x, [(0, 0), (0, 0), *((0, s) for s in layer["strides"])])  # For ceil_mode.
    for tap in np.ndindex(*kernel):
        steps = zip(tap, layer["dilations"], layer["strides"], size)
        yield tap, x[(..., *(slice(k * d, k * d + n * s, s) for k, d, s, n in steps))]


def convolve(x, weight, layer, size):
    total = 0
    for tap, seen in taps(x, layer, size):
        parts = zip(
            np.split(seen, layer["group"], 1), np.split(weight[(..., *tap)], layer["group"])
        )
        total = total + np.concatenate([np.einsum("nc...,oc->no...", a, b) for a, b in parts], 1)
    return total


def convolve_transposed(x, weight, layer, size):
    (top, left), (sh, sw), (dh, dw) = layer["pads"][:2], layer["strides"], layer["dilations"]
    groups, (height, width) = layer["group"], x.shape[2:]
    full = np.zeros((len(x), weight.shape[1] * groups, *(n + 64 for n in size)), np.int64)
    for i, j in np.ndindex(*weight.shape[2:]):
        parts = zip(np.split(x, groups, 1), np.split(weight[..., i, j], groups))
        term = np.concatenate([np.einsum("nchw,co->nohw", a, b) for a, b in parts], 1)
        full[..., i * dh :: sh, j * dw :: sw][..., :height, :width] += term
    return full[..., top : top + size[0], left : left + size[1]]


def compute(layer, tensors):
    kind, shape = layer["type"].removesuffix("3D"), tensors[layer["output"]].shape
    inputs = [tensors[name] for name in layer["inputs"]]
    if kind == "Table":
        return tensors[layer["table"]][inputs[0] - layer["lowest"]]
    if "origin" in layer:
        layer = layer | {"input_zero_points": [layer["origin"]], "zero_point": layer["origin"]}
    x = [value - zero for value, zero in zip(inputs, layer["input_zero_points"], strict=True)]
    along = (-1, *[1] * (len(shape) - 2)) if kind.startswith("Conv") else (-1,)
    multiplier, shift = (
        np.array(layer[k], object).reshape(along) for k in ("multipliers", "shifts")
    )
    if kind == "Add" and len(shift) == 3:
        terms = zip(x, multiplier, shift)
        x = [
            sum(
                np.sign(m) * divide(v.astype(object) * abs(m) << 20, s, "tflite")
                for v, m, s in terms
            )
        ]
        multiplier, shift = multiplier[2], shift[2]
    elif kind == "Add":
        x, multiplier = [sum(v.astype(object) * m for v, m in zip(x, multiplier, strict=True))], 1
    elif kind == "Mul":
        x = [x[0] * x[1]]
    elif kind == "Mean":
        x = [x[0].sum(tuple(range(2, len(shape))), keepdims=True)]
    elif kind == "AveragePool":
        if len(multiplier) > 1:
            ones = taps(np.ones_like(x[0]), layer, shape[2:], layer["count_include_pad"])
            multiplier = multiplier[sum(seen for _, seen in ones) - 1]
        x = [sum(seen for _, seen in taps(x[0], layer, shape[2:]))]
    elif kind != "Rescale":
        weight, slide = (
            tensors[layer["weight"]],
            convolve if kind == "Conv" else convolve_transposed,
        )
        total = x[0] @ weight.T if kind == "Dense" else slide(x[0], weight, layer, shape[2:])
        x = [total + tensors[layer["bias"]].reshape(along)]
        np.testing.assert_array_equal(tensors[layer["accumulator"]], x[0], layer["name"])
    result = (
        divide(x[0].astype(object) * multiplier, shift, layer["rounding"]) + layer["zero_point"]
    )
    return np.clip(result, layer["min"], layer["max"]).astype(np.int64)


def check_vectors(model, x, *flags):
    """Runs one inference, recomputes every layer, and counts them by type."""
    np.save("one.npy", x)
    run(model, "-i", "one.npy", "--vectors", "vectors", *flags)
    manifest = load_json("vectors/manifest.json")
    tensors = {name: read("vectors", tensor) for name, tensor in manifest["tensors"].items()}
    in_jobs = [layer for job in manifest.get("jobs", []) for layer in job["layers"]]
    for layer in manifest["layers"] + in_jobs:
        if "rounding" in layer or "table" in layer:
            got = tensors[layer["output"]]
            np.testing.assert_array_equal(got, compute(layer, tensors), layer["name"])
    return Counter(layer["type"] for layer in manifest["layers"])
