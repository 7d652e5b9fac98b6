"""The zoo's real architectures. scripts/check-full exports them and runs this."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest

import compare
from judge import layers_of, opt, run_on
from make_zoo import ZOO
from pictures import folder_of
from projects import EXACT_FLAGS, build, self_test, stored_sample
from test_targets import follow_tutorial

FOLDER = Path(os.environ["CERAS_ZOO"])
CONVS = {"repvgg_a0": 22, "mobileone_s0": 43}


@pytest.mark.parametrize("name", ZOO)
def test_exact_passes(name, tmp_path):
    source = FOLDER / f"{name}.onnx"
    direct, middle, via_json = (tmp_path / file for file in ("a.onnx", "b.json", "c.onnx"))
    assert "Verification: passed\n" in opt("-O", source, "-o", direct, "--verify")
    opt("-O", source, "-o", middle)
    opt(middle, "-o", via_json)
    for result in (direct, via_json):
        onnx.checker.check_model(str(result), full_check=True)
        assert compare.error(source, result) <= compare.TOLERANCE
        counts = compare.op_counts(result)
        assert counts["BatchNormalization"] == 0
        assert counts["Conv"] == CONVS.get(name, counts["Conv"])


@pytest.mark.parametrize("name", ZOO)
def test_fuse_bn_and_repvgg_need_no_other_pass(name, tmp_path):
    source, result = FOLDER / f"{name}.onnx", tmp_path / "out.onnx"
    opt("--fuse-bn", "--repvgg", source, "-o", result)
    assert compare.op_counts(result)["BatchNormalization"] == 0
    assert compare.error(source, result) <= compare.TOLERANCE


def error_of(outputs, source, feed):
    peer = compare.open_session(source)
    other = peer.run(None, compare.random_feed(peer, 2))
    return max(map(compare.relative_error, outputs, peer.run(None, feed), other))


@pytest.mark.parametrize("name", ZOO)
def test_ceras_run_and_emitted_code(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = FOLDER / f"{name}.onnx"
    feed = compare.random_feed(compare.open_session(source), 1)
    ((key, x),) = feed.items()
    np.save("x.npy", x)
    fixed = ["--input-shape", f"{key}={'x'.join(map(str, x.shape))}", "--samples", "x.npy"]
    opt("-O", source, "-o", "out.json", "--emit-cpp", "cpp", *fixed)
    for model in (source, "out.json"):
        outputs = list(run_on(model, feed, "--threads", 2).values())
        assert error_of(outputs, source, feed) <= compare.TOLERANCE
    build("cpp", *EXACT_FLAGS)
    self_test("cpp", "--save", "y")
    assert error_of(stored_sample("cpp", outputs), source, feed) <= compare.TOLERANCE


@pytest.mark.parametrize("name", ZOO)
def test_webgpu(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = FOLDER / f"{name}.onnx"
    feed = compare.random_feed(compare.open_session(source), 1)
    opt("-O", source, "-o", "out.json")
    for model in (source, "out.json"):
        outputs = list(run_on(model, feed, "--device", "webgpu").values())
        assert error_of(outputs, source, feed) <= compare.TOLERANCE


def test_yolo_with_hard_swish(tmp_path):
    opt("-O", "--hard-swish", FOLDER / "yolov5n.onnx", "-o", tmp_path / "out.json", "--verify")
    layers = Counter(layers_of(tmp_path / "out.json"))
    assert (layers["Conv2D+hard_swish"], layers["Sigmoid"], layers["Mul"]) == (68, 1, 1)


def test_tutorial_on_yolov5n(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder_of(32, "work/photos")
    folder_of(8, "work/test")
    Path("work/yolo.onnx").symlink_to(FOLDER / "yolov5n.onnx")
    follow_tutorial(without="small_yolo.py")
