"""mAP beside pycocotools, from each format of labels."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from playwright.sync_api import expect
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from detectors import anchor_free, anchored, boxes_in, export, final
from judge import load_json, opt, run

SIZES = [(128, 96), (128, 64), (48, 96), (64, 48)] * 4
IMAGES = ["--preprocess", "yolo", "--mean", 0.5, "--std", 0.2]
NAMES = ["cat", "dog", "fox"]
LEAKY = {"name": "leak", "match": "Relu(x)", "replace": "LeakyRelu(x, alpha=0.1)"}


def found_by(model, **limits):
    """In each photo's pixels."""
    run(model, "-i", "set/images", *IMAGES, "-o", "y.npy")
    found = [boxes_in(y, **limits) for y in np.load("y.npy")]
    for boxes, (width, height) in zip(found, SIZES):
        scale = min(64 / width, 48 / height)
        boxes[:, :4] = (
            boxes[:, :4] - [(64 - width * scale) / 2, (48 - height * scale) / 2] * 2
        ) / scale
    return found


def scene(head=anchored):
    """Writes the model and photos. The labels are near some of the boxes that it finds."""
    rng = np.random.default_rng(0)
    Path("set/images").mkdir(parents=True)
    for i, size in enumerate(SIZES):
        photo = Image.fromarray(rng.integers(0, 256, (9, 12, 3), np.uint8)).resize(size)
        photo.save(f"set/images/{i:02}.png")
    found = found_by(export(head), confidence=0.01, iou=0.6, every_class=True)
    truth = [np.concatenate([b[b[:, 5] == kind][:3] for kind in range(3)]) for b in found]
    for boxes, size in zip(truth, SIZES):
        boxes[:, :4] = (boxes[:, :4] + rng.normal(0, 0.7, (len(boxes), 4))).clip(0, size * 2)
    truth[3] = truth[3][:0]
    Path("leak.json").write_text(json.dumps({"rules": [LEAKY | {"approximate": True}]}))
    return [boxes[(boxes[:, 2:4] > boxes[:, :2]).all(1)] for boxes in truth]


def coco_rows(found, crowd=()):
    rows = [
        {"image_id": i, "category_id": 3 * int(kind) + 1, "bbox": [x, y, r - x, b - y], "score": s}
        for i, boxes in enumerate(found)
        for x, y, r, b, s, kind in boxes.tolist()
    ]
    return [
        row | {"id": i + 1, "iscrowd": int(i in crowd), "area": 1} for i, row in enumerate(rows)
    ]


def write_coco(truth, crowd=(), names=NAMES):
    images = [
        {"id": i, "file_name": f"val\\{i:02}.jpg", "width": w, "height": h}
        for i, (w, h) in enumerate(SIZES)
    ]
    categories = [{"id": 3 * i + 1, "name": name} for i, name in enumerate(names)]
    labels = {"images": images[::-1], "annotations": coco_rows(truth, crowd), "info": {}}
    Path("coco.json").write_text(json.dumps(labels | {"categories": categories[::-1]}))
    return ["--labels", "coco.json"]


def write_yolo(truth, folder="set/images", **text):
    Path(folder).mkdir(exist_ok=True)
    for i, (boxes, size) in enumerate(zip(truth, SIZES)):
        shares = boxes[:, :4] / (size * 2)
        rows = np.column_stack([(shares[:, :2] + shares[:, 2:]) / 2, shares[:, 2:] - shares[:, :2]])
        lines = [f"{kind:.0f} {' '.join(map(str, row))}\n" for kind, row in zip(boxes[:, 5], rows)]
        if lines:
            Path(folder, f"{i:02}.txt").write_text("".join(lines), **text)
    return []


def write_voc(truth, names=NAMES, sized=True):
    Path("voc").mkdir()
    for i, (boxes, (width, height)) in enumerate(zip(truth, SIZES)):
        objects = "".join(
            f"<object>\n <name> {names[int(kind)]} </name><part><name>ear</name></part><bndbox>"
            f"<xmin>{x}</xmin><ymin>{y}</ymin><xmax>{r}</xmax><ymax>{b}</ymax></bndbox></object>"
            for x, y, r, b, _, kind in boxes
        )
        size = f"<size><width>{width * sized}</width><height>{height * sized}</height></size>"
        Path(f"voc/{i:02}.xml").write_text(
            f"<?xml version='1.0'?><annotation>{size}{objects}</annotation>"
        )
    return ["--labels", "voc"]


def pycocotools_map(model, truth, crowd=()):
    write_coco(truth, crowd)
    labels = COCO("coco.json")
    found = found_by(model, confidence=0.001, iou=0.6, every_class=True)
    judge = COCOeval(labels, labels.loadRes(coco_rows(found)), "bbox")
    judge.evaluate(), judge.accumulate(), judge.summarize()
    return 100 * judge.stats[0]


def measured(*flags, **options):
    job = ["in.onnx", "--samples", "set/images", *IMAGES, "--report", "report.json"]
    said = opt(*job, *flags, **options)
    return said if options else load_json("report.json")["accuracy"]


@pytest.mark.parametrize("head", [anchored, anchor_free, final])
def test_figures_are_those_of_pycocotools(head):
    truth = scene(head)
    crowd = range(0, 100, 9)
    accuracy = measured(
        *write_coco(truth, crowd), "--rules", "leak.json", "--max-drop", 100, "-o", "out.onnx"
    )
    assert (accuracy["metric"], accuracy["judged_by"], accuracy["top1_after"]) == (
        "map",
        "map",
        None,
    )
    for key, model in (("before", "in.onnx"), ("after", "out.onnx")):
        assert accuracy[key] == pytest.approx(pycocotools_map(model, truth, crowd), abs=0.01)
    confident = found_by("in.onnx", iou=0.6, every_class=True)
    assert accuracy["agreement"] == pytest.approx(pycocotools_map("out.onnx", confident), abs=0.01)
    low, high = accuracy["drop_interval"]
    assert low < accuracy["before"] - accuracy["after"] < high < low + 20


FORMATS = {
    "beside": write_yolo,
    "from Windows": lambda truth: write_yolo(
        truth, "set/labels", encoding="utf-8-sig", newline="\r\n"
    ),
    "named": lambda truth: write_yolo(truth, "other") + ["--labels", "other"],
    "voc": write_voc,
    "voc with no size": lambda truth: write_voc(truth, sized=False),
    "voc with numbers": lambda truth: write_voc(truth, "012"),
}


@pytest.mark.parametrize("kind", FORMATS)
def test_formats_give_the_same(kind):
    truth = scene()
    accuracy = measured(*FORMATS[kind](truth))
    assert accuracy["judged_by"] == "map"
    assert accuracy["before"] == pytest.approx(pycocotools_map("in.onnx", truth), abs=0.01)


def test_names_of_the_model_number_the_classes():
    truth = scene()
    flags = write_voc(truth, ["zebra", "ant", "men's hat"])
    model = onnx.load("in.onnx")
    onnx.helper.set_model_props(model, {"names": str({0: "zebra", 1: "ant", 2: "men's hat"})})
    onnx.save(model, "in.onnx")
    assert measured(*flags)["before"] == pytest.approx(pycocotools_map("in.onnx", truth), abs=0.01)


def test_labels_that_prove_nothing_leave_it_to_the_agreement():
    truth = scene()
    assert measured(*write_coco(truth, names=[*NAMES, "gnu"]))["judged_by"] == "agreement"
    for boxes in truth:
        boxes[:, :4] = [0, 0, 1, 1]
    assert measured(*write_coco(truth))["judged_by"] == "agreement"
    assert any("near chance" in warning for warning in load_json("report.json")["warnings"])


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("set/images/02.txt", "0 0.5 0.5 0.1 0.1\n1 30 20 8 8\n", "02.txt: line 2: its numbers"),
        ("set/images/02.txt", "cat 0.5 0.5 0.1 0.1\n", "'cat' is not a number"),
        ("voc/02.xml", "<annotation><object>", "02.xml: it is not XML"),
        ("voc/02.xml", "<a><object><name>cat</name></object></a>", "has no bndbox/xmin"),
        ("voc/other.xml", "", "no .xml or .txt file that is named like an image"),
        ("coco.json", '{"images": [], "annotations": [], "categories": []}', "does not list"),
        ("coco.json", "file,label\n", "COCO's JSON"),
    ],
)
def test_bad_labels(name, text, words):
    scene()
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    flags = [] if name.startswith("set") else ["--labels", Path(name).parts[0]]
    assert words in measured(*flags, code=1)


def test_guard_and_max_drop_are_in_points_of_map():
    write_yolo(scene())
    accuracy = measured("--rules", "leak.json", "--max-drop", 100)
    drop = accuracy["before"] - accuracy["after"]
    assert "mAP fell by" in measured("--rules", "leak.json", "--max-drop", drop - 0.01, code=3)
    measured("--rules", "leak.json", "--max-drop", drop + 0.01)
    ruin = LEAKY | {"replace": "Abs(x)", "approximate": True}
    Path("ruin.json").write_text(json.dumps({"rules": [ruin]}))
    assert "ruined: mAP fell by" in measured("--rules", "ruin.json", code=3)
    said = opt("in.onnx", "--rules", "ruin.json", "--calibration", "set/images", *IMAGES, code=3)
    assert "mAP fell by an estimated" in said


def test_page_shows_what_changed_most(page):
    write_yolo(scene())
    accuracy = measured(
        "--rules", "leak.json", "--max-drop", 100, "--html", "page.html", "--html-pictures"
    )
    agreements = [sample["agreement"] for sample in accuracy["changed"]]
    assert agreements == sorted(agreements)
    page.goto(Path("page.html").resolve().as_uri())
    expect(page.locator(".verdict")).to_contain_text(f"mAP {accuracy['before']:.2f}%")
    for side in ("before", "after"):
        expect(
            page.get_by_role("img", name=f"{accuracy['changed'][0]['file']}, {side}")
        ).to_be_visible()
