"""Files that several versions of Keras saved, against their predictions on TensorFlow.

They come from tests/keras/make_models.py: by default its stored ones, or those in CERAS_KERAS.
"""

import io
import json
import os
import random
import subprocess
import tarfile
import zipfile
from pathlib import Path

import h5py
import numpy as np
import onnx
import pytest

from judge import PROGRAM, ROOT, layers_of, opt, run_on, seeds, session

STORED = ROOT / "tests/keras/models.tar.xz"
FRESH = os.environ.get("CERAS_KERAS")
KINDS = ["3.keras", "3.h5", "2.keras", "2.h5"]
KEEPS_TRANSPOSES = ("shapes", "custom", "reshape_operations", "siamese", "slices")
OPERATORS = [
    {"name": "cube", "inputs": ["x"], "body": "x * x * x"},
    {"name": "share", "inputs": ["x"], "body": "x / x.shape[-1]"},
    {"name": "Gain", "inputs": ["x", "b", "g"], "params": {"shift": 0}, "body": "x*g + b + shift"},
]


def model_names():
    if FRESH:
        names = [str(path.relative_to(FRESH)) for path in Path(FRESH).glob("*/*")]
    else:
        with tarfile.open(STORED) as archive:
            names = archive.getnames()
    groups = ("small/", "applications/")
    return sorted(name for name in names if name.startswith(groups) and ".npz" not in name)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if FRESH:
        return Path(FRESH)
    unpacked = tmp_path_factory.mktemp("keras")
    subprocess.run(["tar", "-xf", STORED, "-C", unpacked], check=True)
    return unpacked


def assert_matches_keras(source, *flags):
    arrays = np.load(source.with_suffix(".npz"))
    opt(source, *flags, "-o", "plain.onnx")
    opt("-O", source, *flags, "-o", "out.json")
    opt("out.json", "-o", "out.onnx")
    onnx.checker.check_model("out.onnx", full_check=True)
    runtime = session("out.onnx")
    feed = {port.name: arrays[f"in{i}"] for i, port in enumerate(runtime.get_inputs())}
    names = [port.name for port in runtime.get_outputs()]
    assert len(feed) + len(names) == len(arrays)
    ours = run_on("out.json", feed)
    for results in (
        session("plain.onnx").run(names, feed),
        runtime.run(names, feed),
        map(ours.get, names),
    ):
        for i, got in enumerate(results):
            want = arrays[f"out{i}"]
            assert got.shape == want.shape, names[i]
            assert np.linalg.norm(got - want) <= 1e-3 * np.linalg.norm(want[0] - want[1]), names[i]


def inner_transposes(path):
    graph = onnx.load(path).graph
    edges = {port.name for port in [*graph.input, *graph.output]}
    return [
        n.name
        for n in graph.node
        if n.op_type in ("Transpose", "Gather") and not edges & {*n.input, *n.output}
    ]


@pytest.mark.parametrize("name", model_names())
def test_model(name, folder):
    if name.startswith("small/shared_by_models-2") and name.endswith(".h5"):
        assert "saves wrongly" in opt(folder / name, code=1)
        return
    assert_matches_keras(folder / name)
    if not Path(name).name.startswith(KEEPS_TRANSPOSES):
        assert inner_transposes("plain.onnx") == inner_transposes("out.onnx") == []


@pytest.mark.parametrize("kind", KINDS)
def test_repvgg_and_swish_are_fused(kind, folder):
    assert "passed" in opt("-O", folder / f"small/repvgg-{kind}", "-o", "out.json", "--verify")
    assert layers_of("out.json") == ["Conv2D+relu", *["Conv2D+swish"] * 2, *["Transpose"] * 2]


@pytest.mark.parametrize("kind", KINDS)
def test_ports_keep_their_names_and_shapes(kind, folder):
    opt(folder / f"small/merges-{kind}", "-o", "out.onnx")
    runtime = session("out.onnx")
    assert [(port.name, port.shape) for port in runtime.get_inputs() + runtime.get_outputs()] == [
        ("image", ["batch", 6, 5, 3]),
        ("side", ["batch", 4]),
        ("map", ["batch", 4, 3, 4]),
        ("scores", ["batch", 3]),
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_python_code_needs_a_definition(kind, folder):
    source = folder / f"custom/custom-{kind}"
    for count, missing in enumerate(["activation 'cube'", "layer 'share' (Lambda)", "(Gain)"]):
        Path("ops.json").write_text(json.dumps({"operators": OPERATORS[:count]}))
        message = opt(source, "--ops", "ops.json", code=1)
        assert missing in message and "--ops" in message
    Path("ops.json").write_text(json.dumps({"operators": OPERATORS}))
    assert_matches_keras(source, "--ops", "ops.json")
    assert len(inner_transposes("out.onnx")) == 1  # Only cube takes any layout.


@pytest.mark.parametrize(
    ("name", "message"),
    [(f"recurrent-{kind}", "layer 'memory' (LSTM)") for kind in KINDS]
    + [(f"always_random-{kind}", "training=True") for kind in KINDS]
    + [(f"always_flipped-{kind}", "training=True") for kind in KINDS]
    + [(f"shared_namesakes-{version}.keras", "different names") for version in (2, 3)]
    + [("only-3.weights.h5", "weights-only"), ("only-2.h5", "weights-only")],
)
def test_refusal(name, message, folder):
    assert message in opt(folder / "refused" / name, code=1)


@pytest.mark.parametrize(
    ("kind", "config", "sign"),
    [
        ("ReLU", {"gain": 2.0}, "has no 'gain'"),
        ("ReLU", {"max_value": None, "threshold": 0.0, "gain": 2.0}, "has no 'gain'"),
        ("LeakyReLU", {}, "saves its settings"),
        ("Identity", {"scale": 2.0}, "has no 'scale'"),
        ("HardSigmoid", {}, "is a function"),
    ],
)
def test_own_class_with_a_builtin_name(kind, config, sign):
    layers = [
        {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [None, 4]}},
        {"class_name": kind, "config": {"name": "mine", "trainable": True, **config}},
    ]
    with h5py.File("m.h5", "w") as file:
        file.attrs["keras_version"] = "3.8.0"
        model = {"class_name": "Sequential", "config": {"name": "s", "layers": layers}}
        file.attrs["model_config"] = json.dumps(model)
        file.create_group("model_weights").attrs["layer_names"] = [b"mine"]
        file.create_group("model_weights/mine").attrs["weight_names"] = []
    assert f"Keras's {kind} {sign}" in opt("m.h5", code=1)
    operator = {"name": "mine", "inputs": ["x"], "body": "2 * x"}
    Path("ops.json").write_text(json.dumps({"operators": [operator]}))
    x = np.float32([[-1, 0, 1, 2]])
    np.testing.assert_array_equal(*run_on("m.h5", {"x": x}, "--ops", "ops.json").values(), 2 * x)


def rewritten(source, change):
    """A copy of a .keras file, whose entries `change` has edited."""
    with zipfile.ZipFile(source) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    change(entries)
    with zipfile.ZipFile("edited.keras", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in sorted(entries):
            archive.writestr(name, entries[name])
    return "edited.keras"


@pytest.mark.parametrize(
    ("entry", "old", "new", "message"),
    [
        ("config.json", b'"filters": 4', b'"filters": 5', "has the shape"),
        ("config.json", b'"use_bias": true', b'"use_bias": false', "too many"),
        ("config.json", b'"scale": false', b'"scale": true', "too few"),
        ("config.json", b'"strides": [2, 2]', b'"strides": [0, 2]', "'strides' cannot be"),
        ("config.json", b'"conv2d_1"', b'"other"', "holds the weights of 'conv2d_1'"),
        ("config.json", b'"class_name": "Sequential"', b'"class_name": "Mine"', "subclassed"),
        (
            "config.json",
            b'"keras.layers", "class_name": "Dense"',
            b'"mine", "class_name": "Dense"',
            "--ops",
        ),
        ("config.json", b"{", b"[", "its config"),
        ("metadata.json", b'"3.', b'"4.', "versions 2 and 3"),
        ("model.weights.h5", b"TREE", b"FREE", "damaged"),
    ],
)
def test_archive_that_contradicts_itself(entry, old, new, message, folder):
    def change(entries):
        entries[entry] = entries[entry].replace(old, new)

    assert message in opt(rewritten(folder / "small/sequential-3.keras", change), code=1)


def with_config(source, change):
    def edit(entries):
        config = json.loads(entries["config.json"])
        change(config["config"])
        entries["config.json"] = json.dumps(config)

    return rewritten(source, edit)


@pytest.mark.parametrize(
    ("shape", "data_format", "axis"),
    [
        ([3, 4, 5], "channels_first", 1),
        ([3, 4, 5], None, 1),
        ([3, None, None], "channels_first", 1),
        ([3, None, None], "channels_last", 1),
        ([None, None, 3], "channels_first", 3),
        ([None, None, None], "channels_last", 3),
        ([3, 3, 3], "channels_last", 3),
        ([3, 4, 1], "channels_last", 3),
        ([1, 4, 3], None, 3),
        ([3, 3, 3], "channels_first", None),
        ([3, 4, 3], None, None),
        ([3, 4, 1], None, None),
        ([1, 4, 3], "channels_first", None),
        ([None, None, None], None, None),
    ],
)
def test_axis_of_rescaling(shape, data_format, axis, folder):
    def change(config):
        first, rescaling, *_ = config["layers"]
        first["config"]["batch_shape"] = [None, *shape]
        rescaling["config"]["offset"] = 0
        pool = {"name": "pool", "pool_size": 1, "data_format": data_format}
        last = [{"class_name": "MaxPooling2D", "config": pool}] if data_format else []
        config["layers"] = [first, rescaling, *last]

    source = with_config(folder / "small/sequential-3.keras", change)
    if axis is None:
        assert "[1, 1, 3] or [3, 1, 1]" in opt(source, code=1)
        return
    x = np.ones([1, *(size or 3 for size in shape)])
    (got,) = run_on(source, {"x": x}).values()
    assert got.tolist() == (x * np.reshape([0.5, 2, -1], [3] + [1] * (3 - axis))).tolist()


def indexed_by(key, folder):
    """A model whose result is x[key], for an x of 4x3x2."""

    def spelled(item):
        if isinstance(item, slice):
            bounds = {"start": item.start, "stop": item.stop, "step": item.step}
            return {"class_name": "__slice__", "config": bounds}
        return {"class_name": "__ellipsis__", "config": {}} if item is ... else item

    def change(config):
        port, conv, item, *_ = config["layers"]
        item["inbound_nodes"] = conv["inbound_nodes"]
        item["inbound_nodes"][0]["args"].append([spelled(part) for part in key])
        config["layers"], config["output_layers"] = [port, item], [item["name"], 0, 0]

    return with_config(folder / "small/ellipses-3.keras", change)


@pytest.mark.parametrize("seed", seeds(20))
def test_random_index_is_numpys(seed, folder):
    rng = random.Random(seed)
    bounds = [None] * 8 + [*range(-6, 7), 2**40]
    steps = [None, 1, 2, -1, -1, -2, 9]
    key = [
        rng.randrange(-2, 2) if rng.random() < 0.3 else slice(*rng.choices(bounds, k=2), step)
        for step in rng.choices(steps, k=rng.randrange(1, 5))
    ]
    for extra in rng.sample([None, None, ...], rng.randrange(4)):
        key.insert(rng.randrange(len(key) + 1), extra)
    x = np.arange(48, dtype=np.float32).reshape(2, 4, 3, 2)
    opt(indexed_by(key, folder), "-o", "out.onnx")
    (ours,) = run_on("out.onnx", {"x": x}).values()
    for got in (ours, *session("out.onnx").run(None, {"input_layer": x})):
        np.testing.assert_array_equal(got, x[tuple(key)], strict=True)


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ([..., 2], "axis 3 has no index 2"),
        ([0] * 5, "does not fit an input of rank 4"),
        ([..., 0, ...], "does not fit"),
        ([..., [0, 1]], "only numbers and slices"),
        ([..., slice(0, 2, 0)], "a step is 0"),
        ([slice(0, ["input_layer", 0, 0])], "an index that is a tensor"),
    ],
)
def test_index_that_is_refused(key, message, folder):
    assert message in opt(indexed_by(key, folder), code=1)


def test_keras_2_13_on_windows(folder):
    """It joins the parts of a path with backslashes, so that they are one name."""
    source = folder / "small/nested-2.13.keras"

    def change(entries):
        weights = io.BytesIO()
        with (
            h5py.File(io.BytesIO(entries["model.weights.h5"])) as old,
            h5py.File(weights, "w") as new,
        ):
            paths = []
            old.visit(paths.append)
            for path in paths:
                if path.endswith("/vars"):
                    old.copy(path, new, path.removesuffix("/vars").replace("/", "\\") + "/vars")
        entries["model.weights.h5"] = weights.getvalue()

    opt(source, "-o", "want.onnx")
    opt(rewritten(source, change), "-o", "got.onnx")
    assert Path("got.onnx").read_bytes() == Path("want.onnx").read_bytes()


def test_archive_without_weights(folder):
    edited = rewritten(folder / "small/tokens-3.keras", lambda all: all.pop("model.weights.h5"))
    assert "has no model.weights.h5" in opt(edited, code=1)


def test_other_storage_of_weights(folder):
    source = folder / "small/tokens-2.h5"
    opt(source, "-o", "want.onnx")
    Path("secret").write_bytes(bytes(48))

    def store(**options):
        Path("copy.h5").write_bytes(source.read_bytes())
        with h5py.File("copy.h5", "r+") as file:
            group = file["model_weights/dense/dense"]
            kernel = group.pop("kernel:0")[:]
            group.create_dataset("kernel:0", kernel.shape, **({"data": kernel} | options))
        return "copy.h5"

    for options in ({"compression": "gzip"}, {"dtype": ">f4"}, {"dtype": "f8"}):
        opt(store(**options), "-o", "got.onnx")
        assert Path("got.onnx").read_bytes() == Path("want.onnx").read_bytes()
    assert "quantized" in opt(store(dtype="i1"), code=1)
    assert "another file" in opt(store(data=None, dtype="f4", external="secret"), code=1)
    h5py.File("empty.h5", "w").close()
    assert "holds no Keras model" in opt("empty.h5", code=1)


@pytest.mark.parametrize("kind", ["3.keras", "2.h5"])
def test_damaged_files(kind, folder):
    whole = (folder / f"small/tokens-{kind}").read_bytes()
    for size in (50, 100, len(whole) // 2, len(whole) - 1):
        Path("bad").write_bytes(whole[:size])
        assert "truncated or damaged" in opt("bad", code=1)
    rng = random.Random(0)
    for _ in seeds(30):
        damaged = bytearray(whole)
        for _ in range(8):
            damaged[rng.randrange(8, len(whole))] = rng.randrange(256)
        Path("bad").write_bytes(damaged)
        done = subprocess.run([PROGRAM, "-q", "bad"], capture_output=True, text=True)
        assert (done.returncode, done.stderr[:21]) in ((0, ""), (1, "ceras-opt: error: bad"))
        assert "internal error" not in done.stderr and "HDF5-DIAG" not in done.stderr


def slots_in(tree):
    keys = tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else []
    for key in keys:
        if not str(key).endswith(("initializer", "regularizer", "constraint", "build_config")):
            yield tree, key
            yield from slots_in(tree[key])


@pytest.mark.parametrize("seed", seeds(60))
def test_any_config_is_read_or_refused(seed, folder):
    rng = random.Random(seed)
    odd = [None, 0, -1, 1, 2, 7, 2**31, -(2**40), 0.5, "", "same", [], [0], [1, 1, 1], [None], {}]

    def change(config):
        for owner, key in rng.sample(list(slots_in(config)), 3):
            owner[key] = rng.choice(odd)

    source = rng.choice(sorted(folder.glob("small/*.keras")))
    command = [PROGRAM, "-q", "-O", with_config(source, change), "-o", "out.onnx"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode in (0, 1) and "internal error" not in done.stderr, done.stderr
