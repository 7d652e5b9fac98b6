"""--boxes, --camera and --draw, beside NumPy, OpenCV and Pillow."""

from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from PIL import Image

import projects
from circuits import ENGINE, multiples, target
from detectors import anchor_free, anchored, assert_same_boxes, boxes_in, export, final
from integer_networks import build, excitation, quantize
from judge import ROOT, SANITIZED, layers_of, load_json, opt, run, run_on, session
from net import Net
from networks import save

X = np.random.default_rng(0).standard_normal((3, 3, 48, 64), np.float32)
HEADS = [anchored, anchor_free, final]


def in_runtime(model, x):
    runtime = session(model)
    return np.concatenate([runtime.run(None, {"x": one[None]})[0] for one in x])


def result(model, x):
    return next(iter(run_on(model, {"x": x}).values()))


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("limits", [{}, {"confidence": 0.22, "iou": 0.1, "most": 7}])
def test_boxes_are_those_of_numpy(head, limits):
    export(head)
    flags = [f"--{key.replace('most', 'max-boxes')}={value}" for key, value in limits.items()]
    for output in ("out.json", "out.onnx"):
        opt("-O", "in.onnx", "--boxes", *flags, "-o", output)
    onnx.checker.check_model("out.onnx", full_check=True)
    assert {node.domain for node in onnx.load("out.onnx").graph.node} == {""}
    ours = run_on("out.json", {"x": X})["boxes"]
    assert ours.shape == (len(X), limits.get("most", 100), 6)
    for y, *results in zip(in_runtime("in.onnx", X), ours, in_runtime("out.onnx", X)):
        for got in results:
            assert_same_boxes(got, boxes_in(y, **limits))


@pytest.mark.parametrize("batch", [3, "n"])
def test_batches(batch):
    want = in_runtime(export(anchored), X)
    opt(export(anchored, batch=batch), "--boxes", "-o", "out.json")
    for got, y in zip(result("out.json", X), want, strict=True):
        assert_same_boxes(got, boxes_in(y))
    if batch == "n":
        assert "--input-shape" in opt("in.onnx", "--boxes", "-o", "out.onnx", code=1)
        return
    opt("in.onnx", "--boxes", "-o", "out.onnx")
    for got, y in zip(session("out.onnx").run(None, {"x": X})[0], want, strict=True):
        assert_same_boxes(got, boxes_in(y))


def test_nothing_found_gives_zeros():
    for output in ("out.json", "out.onnx"):
        opt(export(anchored), "--boxes", "--confidence", 0.999, "-o", output)
    assert not result("out.json", 0 * X).any()
    assert not in_runtime("out.onnx", 0 * X).any()


def quantized(*flags):
    np.save("c.npy", np.random.default_rng(1).standard_normal((32, 3, 48, 64), np.float32))
    return opt("-O", "in.onnx", "--quantize", "--calibration", "c.npy", *flags)


@pytest.mark.parametrize("head", [anchored, anchor_free])
@pytest.mark.parametrize("fitted", [False, True])
def test_integers_are_compared_as_they_are(head, fitted):
    export(head)
    flags = ["--fit", *target(ENGINE | multiples(16))] if fitted else []
    quantized(*flags, "-o", "raw.json")
    quantized(*flags, "--boxes", "-o", "out.json", "--report", "report.json")
    assert not {"Dequantize", "Sigmoid"} & set(layers_of("out.json"))
    assert load_json("report.json")["quantization"]["float_layers"] == []
    opt("out.json", "-o", "out.onnx")
    session("out.onnx")
    for got, y in zip(result("out.json", X), result("raw.json", X)):
        assert_same_boxes(got, boxes_in(y))


def test_head_that_decodes_otherwise_is_not_taken_for_yolo():
    said = opt(export(anchored, exponent=3), "--boxes", code=1)
    assert "is not known" in said and "v5 and v7" in said
    np.save("x.npy", X)
    assert "is not known" in opt("in.onnx", "--samples", "x.npy", "--task", "detect", code=1)
    assert "neither a mask nor boxes" in run("in.onnx", "-i", "x.npy", "--draw", "out", code=1)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--iou 0.5", "requires --boxes"),
        ("--boxes --confidence 1", "from 0 to below 1"),
        ("--boxes --max-boxes 0", "from 1 to"),
        ("--camera 640", "as in 640x480"),
        ("--camera 640x480 --camera-format nv12", "rgb, bgr or yuyv"),
        ("--task find", "classify, detect or segment"),
    ],
)
def test_bad_usage(flags, words):
    assert words in opt(export(anchored), *flags.split(), code=2)


def scene(width, height, seed=0):
    coarse = np.random.default_rng(seed).integers(0, 256, (9, 12, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def letterbox(rgb):
    """100x60 into 64x48."""
    return np.pad(cv2.resize(rgb, (64, 38)), [(5, 5), (0, 0), (0, 0)], constant_values=114)


RESIZINGS = {
    "--preprocess yolo": letterbox,
    "--resize stretch": lambda rgb: Image.fromarray(rgb).resize((64, 48), Image.BILINEAR),
    "--interpolation bicubic": lambda rgb: (
        Image.fromarray(rgb).resize((80, 48), Image.BICUBIC).crop((8, 0, 72, 48))
    ),
}


@pytest.mark.parametrize("resizing", RESIZINGS)
@pytest.mark.parametrize("kind", ["rgb", "bgr", "yuyv"])
@pytest.mark.parametrize("channels", [3, 1])
def test_frame_becomes_what_opencv_and_pillow_make_of_it(resizing, kind, channels):
    n = Net("pixels")
    save(n, n.op("Mul", n.input(1, channels, 48, 64), n.const(255)))
    frame = rgb = scene(100, 60)
    if kind == "bgr":
        frame = rgb[..., ::-1].copy()
    if kind == "yuyv":
        frame = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_YUYV)
        rgb = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_YUYV)
    want = Image.fromarray(np.asarray(RESIZINGS[resizing](rgb)))
    want = np.atleast_3d(want.convert("L" if channels == 1 else "RGB")).transpose(2, 0, 1)
    for output in ("out.json", "out.onnx"):
        opt("in.onnx", "--camera=100x60", "--camera-format", kind, *resizing.split(), "-o", output)
    for got in (result("out.json", frame[None]), in_runtime("out.onnx", frame[None])):
        assert np.abs(got[0] - want).max() < (2.01 if channels == 3 else 6)
        assert np.abs(got[0] - want).mean() < 0.5


@pytest.mark.parametrize("head", HEADS)
def test_boxes_are_in_the_frames_pixels(head):
    export(head)
    frame = scene(64, 32).repeat(2, 0).repeat(2, 1)
    flags = ["-O", "in.onnx", "--preprocess", "yolo", "--std", 0.2]
    opt(*flags, "--pixel-input", "-o", "raw.json")
    pixels = np.pad(cv2.resize(frame, (64, 32)), [(8, 8), (0, 0), (0, 0)], constant_values=114)
    want = boxes_in(result("raw.json", pixels[None])[0])
    flags += ["--camera", "128x64"]
    want[:, :4] = (2 * (want[:, :4] - [0, 8, 0, 8])).clip(0, [128, 64, 128, 64])
    for output, runner in (("out.json", result), ("out.onnx", in_runtime)):
        opt(*flags, "--boxes", "-o", output)
        assert_same_boxes(runner(output, frame[None])[0], want, 0.01 if runner is result else 1)
    assert "already" in opt("out.json", "--camera", "64x64", "--boxes", code=1)
    if head is final:
        assert "add --boxes" in opt(*flags, code=1)
    else:
        opt(*flags, "-o", "out.json")
    opt("out.json", "--boxes", "-o", "again.json")
    assert_same_boxes(result("again.json", frame[None])[0], want, 0.01)


@pytest.mark.skipif(SANITIZED, reason="it compiles the emitted code")
@pytest.mark.parametrize("head", [anchored, anchor_free])
def test_example_takes_a_frame_to_boxes_on_arm(head):
    export(head)
    Path("photos").mkdir()
    for seed in range(16):
        Image.fromarray(scene(80, 60, seed)).save(f"photos/{seed}.png")
    flags = ["--preprocess", "yolo", "--std", 0.2, "--camera", "640x480", "--boxes"]
    job = ["-O", "in.onnx", "--quantize", "--calibration", "photos", *flags]
    opt(*job, "-o", "out.json", "--emit-cpp", "cpp")
    arm = [*projects.EXACT_FLAGS, "-mcpu=cortex-a53", "-static"]
    emulator = ["qemu-aarch64", "-cpu", "cortex-a53", "./a.out"]
    projects.build("cpp", *arm, compiler="aarch64-linux-gnu-g++")
    assert "right bits" in projects.call("cpp", *emulator)
    example = (ROOT / "examples/detect.cpp").read_text()
    assert len(example.splitlines()) < 30
    Path("cpp/main.cpp").write_text(example)
    projects.build("cpp", *arm, compiler="aarch64-linux-gnu-g++")
    frame = scene(640, 480)
    frame.tofile("cpp/frame.rgb")
    lines = projects.call("cpp", *emulator, "frame.rgb").splitlines()
    got = np.array([line.split() for line in lines], float)
    want = result("out.json", frame[None])[0]
    assert len(got) == np.count_nonzero(want[:, 4]) > 0
    np.testing.assert_allclose(got, want[: len(got)], atol=0.06)


@pytest.mark.parametrize("flags", ["", "--boxes", "--camera=256x128", "--camera=256x128 --boxes"])
def test_boxes_are_drawn_on_the_photos(flags):
    preprocessing = ["--preprocess", "yolo", "--std", 0.2]
    opt(export(anchored), *flags.split(), *preprocessing, "-o", "out.json")
    Path("photos/sub").mkdir(parents=True)
    Image.fromarray(photo := scene(256, 128)).save("photos/sub/a.png")
    run("in.onnx", "-i", "photos", *preprocessing, "-o", "y.npy")
    run(
        "out.json", "-i", "photos", *([] if "camera" in flags else preprocessing), "--draw", "drawn"
    )
    drawn = np.asarray(Image.open("drawn/sub_a.png"))
    assert drawn.shape == photo.shape
    changed = (drawn != photo).any(2)
    sides = (4 * (boxes_in(np.load("y.npy")[0])[:, :4] - [0, 8, 0, 8])).round().astype(int)
    inside = [s for s in sides if 0 <= s[0] < s[2] <= 256 and 0 <= s[1] < s[3] <= 128]
    assert inside and not changed.all()
    for left, top, right, bottom in inside:
        assert changed[[top, bottom - 1], left:right].all()
        assert changed[top:bottom, [left, right - 1]].all()


@pytest.mark.parametrize(("chain", "advised"), [("Table", True), ("HardSwish", False)])
def test_hard_swish_is_not_needed_with_a_table(chain, advised):
    build(excitation, 1)
    flags = target({"then": [[], [chain]]})
    assert ("runs Swish itself" in quantize("--hard-swish", *flags)) == advised
    assert "runs Swish itself" not in quantize(*flags)
