"""The figures of --samples, beside those of ONNX Runtime and NumPy."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from judge import PROGRAM, SANITIZED, load_json, noise_of, opt, session
from net import Net
from networks import save
from pictures import folder_of, seen

LOSSY = ["--rules", "swish-to-relu", "in.onnx"]


def classifier(batch="n"):
    n = Net("classifier")
    y = n.conv(n.input(batch, 3, 4, 4), (8, 3, 3, 3), name="first")
    y = n.op("Flatten", n.op("Mul", y, n.op("Sigmoid", y)))
    return save(n, n.op("Gemm", y, n.random(4, 128), transB=1, name="last"))


def scores(model, x):
    return session(model).run(None, {"x": x})[0]


def measured(*flags, **options):
    allowed = ["--max-drop", 100] if flags else []
    opt(*LOSSY, "-o", "out.onnx", "--report", "report.json", *flags, *allowed, **options)
    return load_json("report.json")["accuracy"]


@pytest.fixture
def x():
    classifier()
    samples = np.random.default_rng(0).standard_normal((90, 3, 4, 4), np.float32)
    np.save("x.npy", samples)
    np.save("labels.npy", np.where(np.arange(90) < 80, scores("in.onnx", samples).argmax(1), 0))
    return samples


@pytest.mark.parametrize("batch", [1, 8, "n"])
def test_figures(x, batch):
    measured()
    before, after, labels = scores("in.onnx", x), scores("out.onnx", x), np.load("labels.npy")
    classifier(batch)
    accuracy = measured("--samples", "x.npy", "--labels", "labels.npy")
    agreement = 100 * (before.argmax(1) == after.argmax(1)).mean()
    assert agreement < 100
    assert accuracy["samples"] == 90
    assert accuracy["agreement"] == pytest.approx(agreement, abs=1e-3)
    for key, y in (("top1_before", before), ("top1_after", after)):
        assert accuracy[key] == pytest.approx(100 * (y.argmax(1) == labels).mean(), abs=1e-3)
    decibels = -10 * np.log10(noise_of(after, before))
    assert accuracy["outputs"][0]["snr_db"] == pytest.approx(decibels, abs=0.01)


def test_figures_that_do_not_apply_are_null(x):
    assert measured("--samples", "x.npy")["top1_after"] is None
    n = Net("image")
    y = n.conv(n.input("n", 3, 4, 4), (8, 3, 3, 3))
    save(n, n.op("Mul", y, n.op("Sigmoid", y)))
    assert measured("--samples", "x.npy")["agreement"] is None
    assert "of its variation" in opt(*LOSSY, "--samples", "x.npy", "--max-drop", 1, code=3)


def test_explain_names_the_layer_that_adds_the_error(x):
    said = opt("-O", *LOSSY, "--samples", "x.npy", "--explain")
    assert "Layers that add most error\n  'first'" in said


@pytest.mark.parametrize("labels", [[], ["--labels", "labels.npy"]])
def test_max_drop(x, labels):
    accuracy = measured("--samples", "x.npy", *labels)
    drop = (
        accuracy["top1_before"] - accuracy["top1_after"] if labels else 100 - accuracy["agreement"]
    )
    job = [*LOSSY, "--samples", "x.npy", *labels, "-o", "gated.onnx", "--max-drop"]
    assert "fell by" in opt(*job, drop - 0.01, code=3)
    assert not Path("gated.onnx").exists()
    opt(*job, drop + 0.01)


def test_warnings(x):
    assert "--samples PATH or --calibration PATH measures it" in opt(*LOSSY, "-q")
    assert opt("-O", "in.onnx", "-q") == ""
    allowed = [*LOSSY, "--max-drop", 100, "--samples", "x.npy", "-q"]
    assert opt(*allowed, "--labels", "labels.npy") == ""
    np.save("wrong.npy", np.arange(90) % 4)
    assert "near chance" in opt(*allowed, "--labels", "wrong.npy")
    np.save("part.npy", x[:40])
    said = opt(*LOSSY, "--recover", "--calibration", "part.npy", "--samples", "x.npy", "-q")
    assert "40 of the 90 samples are also calibration data" in said


@pytest.mark.parametrize("asked", [[], ["--html-pictures"]])
def test_page_holds_pictures_only_if_asked(x, asked):
    assert measured("--samples", "x.npy", "--html", "page.html", *asked)["changed"]
    assert ('"pixels":' in Path("page.html").read_text()) == bool(asked)


def test_emitted_project_holds_no_photo(x):
    measured("--samples", folder_of(2), "--emit-cpp", "cpp")
    assert seen("photos", (1, 3, 4, 4))[0].tobytes() not in Path("cpp/reference.bin").read_bytes()
    assert "MIT License" in Path("cpp/LICENSE.txt").read_text()


@pytest.mark.skipif(SANITIZED, reason="a sanitizer keeps freed memory")
@pytest.mark.parametrize("job", ["ceras-opt -O --samples", "ceras-run -o y.npy -i"])
def test_memory_does_not_grow_with_the_samples(job):
    n = Net("wide")
    save(n, n.op("Relu", n.conv_bn(n.input("n", 3, 32, 32), (4, 3, 1, 1))))
    program, *flags = job.split()
    peaks = []
    for count in (500, 10_000):
        np.save("x.npy", np.random.default_rng(0).random((count, 3, 32, 32), np.float32))
        command = [PROGRAM.with_name(program), "in.onnx", "--threads", "2", *flags, "x.npy"]
        subprocess.run(["/usr/bin/time", "-f", "%M", "-o", "peak", *command], check=True)
        peaks.append(int(Path("peak").read_text()))
    assert peaks[1] - peaks[0] < Path("x.npy").stat().st_size / 1024 / 5
