"""The files of ceras-run --vectors, and finding a simulator's first mistake with --compare."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from integer_networks import build, images, quantize, residual
from integers import check_vectors, compute, read
from judge import load_json, run


@pytest.fixture
def vectors():
    """The manifest's layers, its entries for tensors, and their values."""
    build(residual, 1)
    quantize(arithmetic={"weight_bits": 5, "rescale": "shift"})
    check_vectors("out.json", images(1))
    manifest = load_json("vectors/manifest.json")
    Path("simulated").mkdir()
    entries = manifest["tensors"]
    return manifest["layers"], entries, {name: read("vectors", e) for name, e in entries.items()}


def compare(*flags, code=3):
    return run("out.json", "-i", "one.npy", "--compare", "simulated", *flags, code=code)


def simulate(entry, values):
    words = [f"{int(v) % 2 ** entry['bits']:X}" for v in np.ravel(values)]
    Path("simulated", entry["file"]).write_text("// 0x00000000\r\n" + "\r\n".join(words))


def test_a_target_profiles_only_when_asked(vectors):
    flags = ["out.json", "-i", "one.npy", "--target", "int8-engine", "--vectors", "jobs"]
    text = run(*flags)
    assert "The vectors are in jobs" in text
    assert "GMAC/s  unit" not in text
    assert "GMAC/s  unit" in run(*flags, "--profile")


def test_formats_hold_the_same_words(vectors):
    layers, entries, values = vectors
    flags = ["--vector-formats", "coe,mif,c,npy", "--values-per-word", 7]
    run("out.json", "-i", "one.npy", "--vectors", "packed", *flags)
    want = values[layers[0]["weight"]]
    stem = Path("packed", entries[layers[0]["weight"]]["file"])
    flat = want.ravel().tolist()
    words = [
        f"{sum(v % 32 << 5 * i for i, v in enumerate(flat[at : at + 7])):09x}"
        for at in range(0, len(flat), 7)
    ]
    assert stem.read_text().split() == words
    coe = "memory_initialization_radix=16;memory_initialization_vector=" + ",".join(words) + ";"
    assert "".join(stem.with_suffix(".coe").read_text().split()) == coe
    mif = stem.with_suffix(".mif").read_text().splitlines()
    assert mif[:2] == [f"DEPTH = {len(words)};", "WIDTH = 35;"]
    assert mif[6:] == [*(f"{i:x} : {word};" for i, word in enumerate(words)), "END;"]
    np.testing.assert_array_equal(np.load(stem.with_suffix(".npy")), want)
    element = f"vector_{stem.stem}[9]"
    check = f'#include "{stem.with_suffix(".h")}"\nint main() {{ return {element} != {flat[9]}; }}'
    subprocess.run(["cc", "-x", "c", "-I.", "-"], input=check, text=True, check=True)
    subprocess.run(["./a.out"], check=True)
    Path("packed").rename("simulated")
    assert "agree bit for bit" in compare("--values-per-word", 7, code=0)


def test_units_come_from_the_target(vectors):
    Path("target.json").write_text(json.dumps({"units": [{"name": "engine", "op": "Conv"}]}))
    check_vectors("out.json", images(1), "--target", "target.json")
    units = [layer["unit"] for layer in load_json("vectors/manifest.json")["layers"]]
    assert units[:4] == ["engine", "engine", "engine", "cpu"]


def test_first_wrong_layer_and_element_are_named(vectors):
    layers, entries, values = vectors
    for layer in layers:
        simulate(entries[layer["output"]], values[layer["output"]])
    assert f"{len(layers)} files of the simulator agree" in compare(code=0)
    simulate(entries[layers[3]["output"]], values[layers[3]["output"]] // 2)
    wrong = values[layers[1]["accumulator"]].copy()
    wrong[0, 2, 1, 5] += 300
    simulate(entries[layers[1]["accumulator"]], wrong)
    text = compare()
    assert f"layer '{layers[1]['name']}' differs first, in its accumulator" in text
    got = wrong[0, 2, 1, 5]
    assert f"element 141 at [0, 2, 1, 5] should be {got - 300}, and is {got}; 1 of 512" in text
    assert "looks like" not in text


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda y, redo: redo(rounding="floor"), "rounding mistake: the values are those of floor"),
        (lambda y, redo: redo(rounding="half_even"), "those of half_even"),
        (lambda y, redo: y - (np.arange(8) == 3) * (y > -128), "no value is off by more than 1"),
        (lambda y, redo: redo(min=-(10**6)), "a missing clamp"),
        (
            lambda y, redo: y.transpose(0, 2, 3, 1),
            "layout mistake: the right values with the channels last",
        ),
        (lambda y, redo: y.transpose(0, 1, 3, 2), "in another order"),
        (lambda y, redo: np.roll(y, 2), "2 places late"),
        (lambda y, redo: y.ravel()[:100], "is missing or undefined"),
    ],
)
def test_kind_of_mistake(vectors, mistake, words):
    layers, entries, values = vectors
    layer = layers[1]
    y = mistake(values[layer["output"]], lambda **keys: compute(layer | keys, values))
    simulate(entries[layer["output"]], y)
    assert words in compare()


def test_refusals(vectors):
    layers, entries, _ = vectors
    assert "has no file that is named" in compare(code=1)
    Path("simulated", entries[layers[0]["output"]]["file"]).write_text("xx\n-5\n")
    assert "line 2 has '-5'" in compare(code=1)
    assert "no integer layers" in run("in.onnx", "--vectors", "other", code=1)
    assert not Path("other").exists()
    assert "not 'bin'" in run("out.json", "--vectors", "v", "--vector-formats", "bin", code=2)
    assert "two different folders" in compare("--vectors", "simulated", code=2)
