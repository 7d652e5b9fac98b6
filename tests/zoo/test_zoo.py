"""The zoo's real architectures. scripts/check-full exports them and runs this."""

import os
from collections import Counter
from pathlib import Path

import onnx
import pytest

import compare
from judge import layers_of, opt
from make_zoo import ZOO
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


def test_yolo_with_hard_swish(tmp_path):
    opt("-O", "--hard-swish", FOLDER / "yolov5n.onnx", "-o", tmp_path / "out.json", "--verify")
    layers = Counter(layers_of(tmp_path / "out.json"))
    assert (layers["Conv2D+hard_swish"], layers["Sigmoid"], layers["Mul"]) == (68, 1, 1)


def test_tutorial_on_yolov5n(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("yolov5n.onnx").symlink_to(FOLDER / "yolov5n.onnx")
    assert "try stem-space-to-depth" in follow_tutorial(first_step=1)
