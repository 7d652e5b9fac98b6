"""An input that is saved again or cut short while in use gives an error or the old contents."""

import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from judge import PROGRAM, assert_close, assert_same_function, opt, session
from net import Net
from networks import save
from pausing import files_in, paused
from studio import serving
from studio_client import answer_to, call

RUN = PROGRAM.with_name("ceras-run")
CHANGED = "changed while it was in use"
LARGE, SMALL = 600, 20  # Files from 1 MiB are mapped.


def write_version(folder, name, width):
    """Every version has the same sizes and other weights."""
    Path(folder).mkdir()
    n = Net(folder)
    y = n.bn(n.op("Gemm", n.input(1, width), n.random(width, width), transB=1), width)
    n.graph.name = "same"
    whole = save(n, y, path=f"{folder}/whole.onnx")
    weights = "inline" if name == "whole.onnx" else "external"
    opt(whole, "-o", f"{folder}/{name}", "--weights", weights, "--no-dot")
    samples = n.rng.standard_normal((width, 1, width)).astype(np.float32)
    np.save(f"{folder}/samples.npy", samples)
    np.save(f"{folder}/x.npy", samples[0])


def versions(name, width=LARGE):
    for folder in ("old", "new"):
        write_version(folder, name, width)
    shutil.copytree("old", "in")
    Path("rules.json").write_text('{"rules": []}')


def saved_again(name):
    shutil.copyfile(f"new/{name}", f"in/{name}")


def saved_with_its_old_date(name):
    before = os.stat(f"in/{name}")
    saved_again(name)
    os.utime(f"in/{name}", ns=(before.st_atime_ns, before.st_mtime_ns))


def cut_short(name):
    os.truncate(f"in/{name}", 100)


def renamed_over(name):
    os.replace(f"new/{name}", f"in/{name}")


FILES = [("whole.onnx", "whole.onnx"), ("m.onnx", "m.onnx.data"), ("m.json", "m.safetensors")]


def optimizing(model, *flags):
    """The rule file is opened after the model and the samples, and before the passes."""
    arguments = [f"in/{model}", "--rules", "rules.json", *flags, "-o", "out.onnx"]
    return paused("openat", *arguments, path="rules.json")


@pytest.mark.parametrize("flags", [[], ["-O"]])  # Weights are copied by the system, or computed on.
@pytest.mark.parametrize("change", [saved_again, saved_with_its_old_date, cut_short])
@pytest.mark.parametrize(("model", "name"), FILES)
def test_optimizer_notices(model, name, change, flags):
    versions(model)
    before = set(files_in())
    with optimizing(model, *flags) as process:
        change(name)
    assert process.returncode == 1
    assert f"'in/{name}' {CHANGED}" in process.text
    assert set(files_in()) == before


@pytest.mark.parametrize(
    ("width", "change"), [(LARGE, renamed_over), (SMALL, saved_again), (SMALL, cut_short)]
)
@pytest.mark.parametrize(("model", "name"), FILES)
def test_optimizer_keeps_the_old_contents(model, name, width, change):
    versions(model, width)
    with optimizing(model, "-O") as process:
        change(name)
    assert process.returncode == 0, process.text
    assert_same_function("old/whole.onnx", "out.onnx")


@pytest.mark.parametrize("change", [saved_again, cut_short])
def test_samples(change):
    versions("whole.onnx")
    n = Net("cheap")
    save(n, n.op("Identity", n.op("Relu", n.input(LARGE // 2, LARGE))), path="in/cheap.onnx")
    np.save("in/samples.npy", np.load("old/samples.npy").reshape(2, -1, LARGE))
    with optimizing("cheap.onnx", "-O", "--samples", "in/samples.npy") as process:
        change("samples.npy")
    assert process.returncode == 1
    assert f"'in/samples.npy' {CHANGED}" in process.text


@pytest.mark.parametrize("program", [PROGRAM, RUN])
@pytest.mark.parametrize("model", ["m.onnx", "m.json"])
def test_pair_replaced_between_the_model_and_its_weights(model, program):
    versions(model, SMALL)
    with paused("close", f"in/{model}", path=f"in/{model}", program=program) as process:
        opt("new/whole.onnx", "-o", f"in/{model}", "--weights", "external")
    assert process.returncode == 1
    assert f"'in/{model}' {CHANGED}" in process.text


@pytest.mark.parametrize("change", [saved_again, cut_short, renamed_over])
@pytest.mark.parametrize(("model", "name"), FILES)
def test_runner(model, name, change):
    versions(model)
    arguments = [f"in/{model}", "-i", "in/x.npy", "-o", "y.npy", "--threads", 2]
    with paused("openat", *arguments, path="in/x.npy", program=RUN) as process:
        change(name)
    if change is renamed_over:
        (want,) = session("old/whole.onnx").run(None, {"x": np.load("old/x.npy")})
        assert_close(np.load("y.npy"), want)
    else:
        assert (process.returncode, Path("y.npy").exists()) == (1, False)
        assert f"'in/{name}' {CHANGED}" in process.text


@pytest.mark.parametrize("change", [saved_again, cut_short])
@pytest.mark.parametrize(("model", "name"), FILES)
def test_studio_serves_what_it_ran_on(model, name, change):
    versions(model)
    with serving(f"in/{model}") as address:
        state = call(address, "run", steps=[], shapes=[], verify=0)
        change(name)
        (file,) = call(address, "export", format="onnx", run=state["run"])["files"]
        Path("out.onnx").write_bytes(answer_to(address, path=f"/api/file?id={file['id']}")[2])
    assert_same_function("old/whole.onnx", "out.onnx")


def test_more_large_files_than_descriptors():
    n = Net("many")
    y = n.input(1)
    with open("sparse", "wb") as file:
        file.truncate(2**20)
    for i in range(200):
        os.link("sparse", f"w{i}")
        y = n.add(y, n.const([0]))
    n.output(y)
    model = n.model()
    for i, weight in enumerate(model.graph.initializer):
        onnx.external_data_helper.set_external_data(weight, f"w{i}", 0, 4)
        weight.ClearField("raw_data")
    Path("in.onnx").write_bytes(model.SerializeToString())
    opt("--nofile=160", PROGRAM, "in.onnx", "-o", "out.onnx", program="prlimit")
    assert len(onnx.load("out.onnx").graph.initializer) == 200
