"""Trained models of other people, downloaded and never committed. scripts/check-full runs this."""

import os
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
import timm
import torch
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw

import compare
from judge import opt

OCR = Path(os.environ["CERAS_OCR_MODELS"])


def check(source, feeds, folder):
    middle, result = folder / "middle.json", folder / "result.onnx"
    assert "Verification: passed\n" in opt("-O", source, "-o", middle, "--verify")
    opt(middle, "-o", result)
    onnx.checker.check_model(str(result), full_check=True)
    old, new = compare.open_session(source), compare.open_session(result)
    for seed, feed in enumerate(feeds):
        first, second = (feed(np.random.default_rng([seed, k])) for k in (0, 1))
        for outputs in zip(new.run(None, first), old.run(None, first), old.run(None, second)):
            assert compare.relative_error(*outputs) <= compare.TOLERANCE
    before, after = (compare.op_counts(path).total() for path in (source, result))
    print(f"\n{source.name}: {before} -> {after} nodes")


def images(name, *shapes):
    return [lambda rng, s=shape: {name: rng.standard_normal(s, np.float32)} for shape in shapes]


def test_resnet18(tmp_path):
    model, source = (
        timm.create_model("resnet18.a1_in1k", pretrained=True).eval(),
        tmp_path / "resnet18.onnx",
    )
    example = (torch.zeros(1, 3, 224, 224),)
    torch.onnx.export(
        model, example, source, input_names=["x"], do_constant_folding=False, dynamo=False
    )
    check(source, images("x", (1, 3, 224, 224)), tmp_path)


def test_minilm(tmp_path):
    def tokens(*shape):
        return lambda rng: {
            "input_ids": rng.integers(1000, 20000, shape),
            "attention_mask": np.ones(shape, np.int64) * (np.arange(shape[1]) < shape[1] - 2),
            "token_type_ids": np.zeros(shape, np.int64),
        }

    source = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    check(source, [tokens(1, 9), tokens(3, 17)], tmp_path)


def printed_page(shape, rng):
    """On noise the text detector answers 0 everywhere, which would compare nothing."""
    page = Image.new("L", (shape[3], shape[2]), 255)
    ImageDraw.Draw(page).text((2, rng.integers(4, 20)), str(rng.integers(10**11)), font_size=18)
    return {"x": np.broadcast_to(np.float32(page) / 127.5 - 1, shape).copy()}


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("ch_PP-OCRv4_det_infer", [(1, 3, 96, 160), (2, 3, 64, 32)]),
        ("ch_PP-OCRv4_rec_infer", [(1, 3, 48, 320), (2, 3, 48, 104)]),
        ("ch_ppocr_mobile_v2.0_cls_infer", [(1, 3, 48, 192), (3, 3, 48, 96)]),
    ],
)
def test_paddle_ocr(name, shapes, tmp_path):
    check(OCR / f"{name}.onnx", [partial(printed_page, shape) for shape in shapes], tmp_path)
