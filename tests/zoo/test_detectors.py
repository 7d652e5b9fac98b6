"""Ultralytics' own exports and post-processing, and a segmenter that PyTorch trains."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import jaccard_score
from torch import nn
from ultralytics import YOLO
from ultralytics.utils.nms import non_max_suppression

from detectors import assert_same_boxes
from judge import assert_same_function, load_json, opt, run_on, session
from test_segmentation import measured, planes, shapes, write_set

PHOTOS = os.environ.get("CERAS_PHOTOS")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def seeded(name):
    """With seeded weights, and statistics that let the image reach the head."""
    torch.manual_seed(0)
    yolo = YOLO(f"{name}.yaml")
    for layer in yolo.model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1
            layer.weight.data[:] = 0.5
    yolo.model.train()(torch.rand(4, 3, 320, 320))
    for branch in yolo.model.model[-1].cv3:
        branch[-1].bias.data[:] = -1.2
        branch[-1].weight.data /= 4
    return yolo


def exported(yolo, size):
    path = yolo.export(format="onnx", imgsz=size, simplify=False)
    return Path(path).rename(f"{size[0]}.onnx")


@pytest.mark.parametrize("name", ["yolov5n", "yolov8n", "yolo11n"])
def test_export(name):
    source = exported(yolo := seeded(name), (320, 320))
    x = np.random.default_rng(0).random((1, 3, 320, 320), np.float32)
    (y,) = run_on(source, {"images": x}).values()
    (want,) = non_max_suppression(torch.from_numpy(y), 0.25, 0.45, max_det=100)
    opt(source, "--boxes", "-o", "boxes.json")
    assert_same_boxes(run_on("boxes.json", {"images": x})["boxes"][0], want.numpy(), 0.01)
    opt(source, "--input-shape", "1x3x192x416", "-o", "resized.onnx")
    assert_same_function(exported(yolo, (192, 416)), "resized.onnx")


@pytest.mark.skipif(not PHOTOS, reason="it needs the trained YOLOv5n; see tests/trained/sets.py")
@pytest.mark.parametrize(("size", "score"), [(192, 21.4), (256, 25.6), (320, 27.93), (416, 32.4)])
def test_trained_yolo_at_each_size(size, score):
    job = [f"{PHOTOS}/yolov5n.onnx", "--samples", f"{PHOTOS}/coco/test", "--resize", "pad"]
    opt(*job, "--input-shape", f"1x3x{size}x{size}", "--report", "report.json")
    accuracy = load_json("report.json")["accuracy"]
    print(size, accuracy["after"], accuracy["agreement"])
    assert accuracy["before"] == pytest.approx(27.93, abs=0.05)
    assert accuracy["after"] == pytest.approx(score, abs=0.8)


def test_trained_segmenter():
    torch.manual_seed(0)
    down = [nn.Conv2d(3, 16, 3, 2, 1), nn.SiLU(), nn.Conv2d(16, 3, 3, 1, 1)]
    model = nn.Sequential(*down, nn.Upsample(scale_factor=2, mode="bilinear"))
    images, masks = shapes(64, seed=1)
    x, optimizer = torch.from_numpy(planes(images)), torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(150):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), torch.from_numpy(masks).long()).backward()
        optimizer.step()
    torch.onnx.export(model, (x[:1],), "in.onnx", input_names=["x"], dynamo=False)
    test, truth = write_set()
    np.save("calibration.npy", x.numpy())
    accuracy = measured("-O", "--quantize", "--calibration", "calibration.npy", "-o", "out.json")
    before = np.concatenate([session("in.onnx").run(None, {"x": one[None]})[0] for one in test])
    (after,) = run_on("out.json", {"x": test}).values()
    for key, scores in (("before", before), ("after", after)):
        want = jaccard_score(truth[truth != 255], scores.argmax(1)[truth != 255], average="macro")
        assert accuracy[key] == pytest.approx(100 * want, abs=0.01)
        assert want > 0.8
