"""mIoU beside NumPy, on a segmenter whose last layer is fitted here."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from integer_networks import swish
from judge import load_json, opt, run, session
from net import Net
from networks import save

COLOURS = np.array([[60, 60, 60], [150, 70, 60], [70, 80, 150]])


def shapes(count, seed=0):
    """Noisy images of 16x24, and their masks."""
    rng = np.random.default_rng(seed)
    masks = rng.integers(0, 3, (count, 4, 4)).repeat(4, 1).repeat(6, 2).astype(np.uint8)
    return (COLOURS[masks] + rng.normal(0, 45, (*masks.shape, 3))).clip(0, 255).astype(
        np.uint8
    ), masks


def planes(images):
    return images.transpose(0, 3, 1, 2) / np.float32(255)


def segmenter(end=lambda n, y: y):
    def body():
        n = Net("segmenter")
        return n, swish(n, n.conv(n.op("Mul", n.input("n", 3, 16, 24), n.const(6)), (24, 3, 3, 3)))

    images, masks = shapes(20, seed=1)
    x = session(save(*body())).run(None, {"x": planes(images)})[0].transpose(0, 2, 3, 1)
    x = np.insert(x.reshape(-1, 24), 24, 1, axis=1)
    fit = np.linalg.lstsq(x, np.eye(3)[masks.ravel()], rcond=None)[0]
    n, y = body()
    save(n, end(n, n.op("Conv", y, n.const(fit[:-1].T[..., None, None]), n.const(fit[-1]))))


def as_palette(mask):
    image = Image.fromarray(mask).convert("P")
    image.putpalette(np.random.default_rng(0).integers(0, 256, 768, np.uint8).tobytes())
    return image


def write_set(spell=Image.fromarray, zoom=1):
    images, masks = shapes(12)
    masks[:, :2] = 255
    for folder in ("images", "masks"):
        Path(folder).mkdir()
    for i, (image, mask) in enumerate(zip(images, masks)):
        Image.fromarray(image).save(f"images/{i:02}.png")
        spell(mask.repeat(zoom, 0).repeat(zoom, 1)).save(f"masks/{i:02}.png")
    return planes(images), masks


def miou(found, truth):
    found, truth = found[truth != 255], truth[truth != 255]
    pairs = [(found == kind, truth == kind) for kind in np.union1d(found, truth)]
    return 100 * np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs])


def measured(*flags):
    job = ["in.onnx", "--task", "segment", "--samples", "images", "--labels", "masks"]
    opt(*job, *flags, "--report", "report.json")
    return load_json("report.json")["accuracy"]


def classes(model, x):
    return session(model).run(None, {"x": x})[0].argmax(1)


def test_figures():
    segmenter()
    x, masks = write_set()
    accuracy = measured("--hard-swish", "-o", "out.onnx")
    before, after = classes("in.onnx", x), classes("out.onnx", x)
    assert (accuracy["metric"], accuracy["judged_by"]) == ("miou", "miou")
    assert accuracy["before"] == pytest.approx(miou(before, masks), abs=0.01)
    assert accuracy["after"] == pytest.approx(miou(after, masks), abs=0.01)
    assert accuracy["agreement"] == pytest.approx(miou(after, before), abs=0.01)
    assert 100 > accuracy["agreement"] > accuracy["before"] > 50


@pytest.mark.parametrize(
    ("end", "spell", "zoom"),
    [
        (lambda n, y: n.op("ArgMax", y, axis=1, keepdims=0), as_palette, 1),
        (lambda n, y: n.op("ArgMax", y, axis=1), lambda m: Image.fromarray(m.astype(np.uint16)), 1),
        (lambda n, y: n.op("Transpose", y, perm=[0, 2, 3, 1]), Image.fromarray, 3),
        (lambda n, y: n.op("Softmax", y, axis=1), lambda m: Image.fromarray(m).convert("RGBA"), 1),
    ],
)
def test_outputs_and_masks_of_each_kind(end, spell, zoom):
    segmenter()
    x, masks = write_set(spell, zoom)
    want = miou(classes("in.onnx", x), masks)
    segmenter(end)
    assert measured()["before"] == pytest.approx(want, abs=0.01)


@pytest.mark.parametrize("last", ["Identity", "Sigmoid"])
def test_one_channel_and_masks_of_one_bit(last):
    def red(n, y):
        return n.op(
            last, n.op("Conv", y, n.const(np.reshape([0, 1, 0], (1, 3, 1, 1))), n.const([-0.5]))
        )

    segmenter()
    x, masks = write_set(lambda mask: Image.fromarray(mask == 1))
    found = session("in.onnx").run(None, {"x": x})[0][:, 1] > 0.5
    segmenter(red)
    assert measured()["before"] == pytest.approx(miou(found, masks == 1), abs=0.01)


def test_masks_that_cannot_be_used():
    segmenter()
    write_set(lambda mask: Image.fromarray(np.uint8(mask == 1) * 255))
    assert measured()["judged_by"] == "agreement"
    job = ["in.onnx", "--samples", "images", "--labels", "masks"]
    assert "--task segment" in opt(*job, code=1)
    Image.new("RGB", (24, 16), "red").save("masks/03.png")
    assert "03.png: it has colours" in opt(*job, "--task", "segment", code=1)
    Path("masks/03.png").unlink()
    assert "named like '03.png'" in opt(*job, "--task", "segment", code=1)


def test_mask_is_drawn():
    segmenter()
    x, _ = write_set()
    run("in.onnx", "-i", "images", "--draw", "drawn")
    drawn, photo = (np.asarray(Image.open(f"{folder}/05.png")) for folder in ("drawn", "images"))
    np.testing.assert_array_equal((drawn != photo).any(2), classes("in.onnx", x)[5] > 0)
    assert "destroy an input" in run("in.onnx", "-i", "images", "--draw", "images", code=1)
