"""The examples, as their users run them: from the checkout, and from the packages."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from judge import (
    BUILD,
    HAS_WEBGPU,
    PROGRAM,
    ROOT,
    SANITIZED,
    assert_same_function,
    layers_of,
    load_json,
    opt,
    session,
)

DIGITS = ["Conv2D+relu"] * 4 + ["Dense", "Flatten", "GlobalAveragePool"]
RESULTS = {
    "digits": DIGITS,
    "fold-affine": ["Conv2D"],
    "fold-pad": ["Conv2D"],
    "fuse-act": ["Conv2D+leaky_relu"],
    "fuse-bn": ["Conv2D", "Relu"],
    "fuse-swish": ["Conv2D+swish"],
    "hard-swish": ["Conv2D+hard_swish"],
    "merge-convs": ["Conv2D"],
    "recognize": ["HardSwish"],
    "repvgg": ["Conv2D", "Relu"],
    "simplify": ["Reshape"],
}

needs_plain_build = pytest.mark.skipif(SANITIZED, reason="a sanitized build is not for installing")


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_makefile(tmp_path):
    run(
        "make",
        "-C",
        ROOT / "examples",
        "all",
        "pictures",
        f"OUT={tmp_path}",
        f"CERAS_OPT={PROGRAM}",
    )
    assert {name: layers_of(f"{name}.json") for name in RESULTS} == RESULTS
    assert "BatchNormalization" in Path("digits-before.svg").read_text()

    samples = np.load(ROOT / "examples/digits/samples.npz")
    opt(ROOT / "examples/digits/digits.json", "-o", "source.onnx")
    before, after = (
        session(path).run(None, {"image": samples["image"]})[0].argmax(1)
        for path in ("source.onnx", "digits.onnx")
    )
    np.testing.assert_array_equal(after, before)
    assert (after == samples["label"]).mean() >= 0.97


@needs_plain_build
@pytest.mark.parametrize("generator", ["TGZ", "DEB"])
def test_package_runs_the_main_job(generator):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", "packages")
    (package,) = Path("packages").glob("ceras-opt*")
    Path("root").mkdir()
    if generator == "DEB":
        assert "libzip" in run("dpkg-deb", "--field", package, "Depends")
        run("dpkg-deb", "--extract", package, "root")
    else:
        run("tar", "-xf", package, "-C", "root")
    (prefix,) = Path("root").iterdir()
    example = prefix / "share/doc/ceras/examples/digits/digits.json"
    run(prefix / "bin/ceras-opt", "-O", example, "-o", "out.json", "--verify")
    assert layers_of("out.json") == DIGITS


@needs_plain_build
def test_plugin_builds_against_the_installed_library(tmp_path):
    plugin = ROOT / "examples/plugin"
    run("cmake", "--install", BUILD, "--prefix", "prefix")
    run(
        "cmake", "-S", plugin, "-B", "mine", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix"
    )
    run("cmake", "--build", "mine")
    assert "--square" in run("mine/my-opt", "--list-passes")
    run("mine/my-opt", "--square", plugin / "model.json", "-o", "square.json", "--verify")
    assert layers_of("square.json") == ["Square"]
    run("mine/my-opt", "square.json", "-o", "square.onnx")
    opt(plugin / "model.json", "-o", "source.onnx")
    assert_same_function("source.onnx", "square.onnx")

    model = load_json(plugin / "model.json")
    layer = {"name": "y", "type": "SoftShrink", "inputs": ["x"], "attrs": {"amount": 0.25}}
    model |= {"inputs": [{"name": "x", "shape": [5]}], "outputs": ["y"], "layers": [layer]}
    Path("shrink.json").write_text(json.dumps(model))
    np.save("x.npy", [-1, -0.125, 0, 0.5, 2])
    for device in ["cpu", "webgpu"] if HAS_WEBGPU else ["cpu"]:
        run("mine/my-run", "shrink.json", "-i", "x.npy", "-o", "y.npy", "--device", device)
        assert np.load("y.npy").tolist() == [-0.75, 0, 0, 0.25, 1.75]
    if HAS_WEBGPU:
        assert "passed" in run("mine/my-run", "--test-op", "SoftShrink")
    layer["attrs"]["amount"] = -1
    Path("shrink.json").write_text(json.dumps(model))
    assert "must not be negative" in opt("shrink.json", program="mine/my-run", code=1)
