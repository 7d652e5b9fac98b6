"""The resampler and the presets, beside Pillow and OpenCV."""

import math

import cv2
import numpy as np
import pytest
from PIL import Image

from judge import run, seeds
from pictures import folder_of, mirror, picture, put, seen

BYTES = {"dtype": np.uint8}
FILTERS = {"bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC}
INTERPOLATIONS = [*FILTERS, "opencv"]
MEAN, DEVIATION = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


def resized(pixels, size, interpolation="bilinear"):
    if interpolation == "opencv":
        return cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)
    return np.asarray(Image.fromarray(pixels).resize(size, FILTERS[interpolation]))


def noise(rng, width, height):
    """The hardest image for a filter, with many black and white pixels."""
    return rng.integers(-60, 316, (height, width, 3), np.int16).clip(0, 255).astype(np.uint8)


def assert_stretches(images, size, interpolation):
    for i, pixels in enumerate(images):
        put(Image.fromarray(pixels), f"in/{i:03}.ppm")
    flags = ["--resize", "stretch", "--interpolation", interpolation]
    for got, pixels in zip(seen("in", (1, *size[::-1], 3), *flags, **BYTES), images, strict=True):
        want = resized(pixels, size, interpolation)
        np.testing.assert_allclose(got, want, atol=1, err_msg=str(pixels.shape))


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize("seed", seeds(8))
def test_sweep_of_sizes(seed, interpolation):
    rng = np.random.default_rng(seed)

    def size(longest):
        return tuple(int(side) for side in np.exp(rng.uniform(0, math.log(longest), 2)))

    assert_stretches([noise(rng, *size(1500)) for _ in range(12)], size(400), interpolation)


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_extreme_sizes(interpolation):
    rng = np.random.default_rng(0)
    sizes = [(1, 1), (4000, 3000), (1, 5000), (5000, 1), (3, 301), (500, 333), (448, 448)]
    assert_stretches([noise(rng, *size) for size in sizes], (224, 224), interpolation)


@pytest.mark.parametrize("interpolation", FILTERS)
def test_sixteen_bits_are_resized_as_such(interpolation):
    depths = np.random.default_rng(0).integers(20_000, 40_000, (50, 70), np.uint16)
    put(Image.fromarray(depths), "in/a.png")
    got = seen("in", (1, 1, 20, 90), "--resize", "stretch", "--interpolation", interpolation)
    want = resized(np.float32(depths), (90, 20), interpolation)
    np.testing.assert_allclose(got[0, 0] * 65535, want, atol=1.5)


def as_torchvision(pixels, short, side, interpolation="bilinear"):
    """Resize(short) and CenterCrop(side)."""
    height, width = pixels.shape[:2]
    size = [
        short if own == min(width, height) else int(short * own / min(width, height))
        for own in (width, height)
    ]
    left, top = (round((own - side) / 2) for own in size)
    return resized(pixels, size, interpolation)[top : top + side, left : left + side]


def as_ultralytics(pixels, width, height, interpolation="opencv"):
    """LetterBox((height, width))."""
    ratio = min(height / pixels.shape[0], width / pixels.shape[1])
    size = round(pixels.shape[1] * ratio), round(pixels.shape[0] * ratio)
    dw, dh = (width - size[0]) / 2, (height - size[1]) / 2
    margins = [(round(d - 0.1), round(d + 0.1)) for d in (dh, dw, 0)]
    return np.pad(resized(pixels, size, interpolation), margins, constant_values=114)


@pytest.fixture
def photos():
    sizes = [(500, 333), (333, 500), (640, 480), (400, 300), (224, 224), (97, 41), (9, 7)]
    sizes += [(500, height) for height in range(270, 330, 7)]
    for i, size in enumerate(sizes):
        put(picture(*size, i), f"in/{i:02}.bmp")
    return [np.asarray(picture(*size, i)) for i, size in enumerate(sizes)]


@pytest.mark.parametrize(
    ("flags", "short", "interpolation"),
    [
        ([], 224, "bilinear"),
        (["--crop-fraction", 0.875], 256, "bilinear"),
        (["--preprocess", "imagenet"], 256, "bilinear"),
        (
            ["--preprocess=imagenet", "--crop-fraction=0.95", "--interpolation=bicubic"],
            235,
            "bicubic",
        ),
    ],
)
def test_crop(photos, flags, short, interpolation):
    want = [as_torchvision(pixels, short, 224, interpolation) for pixels in photos]
    np.testing.assert_allclose(seen("in", (1, 224, 224, 3), *flags, **BYTES), want, atol=1)


def test_imagenet_normalizes_unless_told_otherwise(photos):
    pixels = np.float32([as_torchvision(one, 256, 224) for one in photos]) / 255
    for flags, mean in [([], MEAN), (["--mean", 0.5], 0.5)]:
        got = seen("in", (1, 224, 224, 3), "--preprocess", "imagenet", *flags)
        np.testing.assert_allclose(got * DEVIATION + mean, pixels, atol=1.01 / 255)


@pytest.mark.parametrize(
    ("flags", "interpolation"),
    [(["--preprocess", "yolo"], "opencv"), (["--resize", "pad"], "bilinear")],
)
@pytest.mark.parametrize("size", [(320, 320), (96, 160)])
def test_letterbox(photos, flags, interpolation, size):
    want = [as_ultralytics(pixels, *size, interpolation) for pixels in photos]
    got = seen("in", (1, 3, *size[::-1]), *flags).transpose(0, 2, 3, 1)
    np.testing.assert_allclose(got * 255, want, atol=1.01)


def test_crop_to_an_oblong_input():
    put(image := picture(200, 100), "in/a.png")
    got = seen("in", (1, 30, 40, 3), "--crop-fraction", 0.5, **BYTES)[0]
    np.testing.assert_allclose(got, resized(np.asarray(image), (120, 60))[15:45, 40:80], atol=1)


def test_one_line_says_how():
    said = run(
        mirror(1, 3, 8, 8), "-i", folder_of(1), "--crop-fraction=0.9", "--interpolation=bicubic"
    )
    assert "cropped to 8x8 (0.9 of the short side), bicubic, RGB" in said


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        (["--crop-fraction", 1.1], 2, "from 0.01 to 1"),
        (["--crop-fraction", "nan"], 2, "from 0.01 to 1"),
        (["--preprocess", "yolo", "--crop-fraction", 0.9], 2, "needs --resize crop"),
        (["--interpolation", "bicubc"], 2, "did you mean 'bicubic'"),
        (["--preprocess", "coco"], 2, "imagenet or yolo"),
        (["--preprocess", "imagenet"], 1, "--preprocess's --std has 3 numbers"),
    ],
)
def test_refusals(flags, code, cause):
    assert cause in run(mirror(1, 1, 8, 8), "-i", folder_of(1), *flags, code=code)
