"""Images to feed, and what Pillow makes of them."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from judge import run
from net import Net
from networks import save


def picture(width=24, height=20, seed=0):
    """Smooth colours with a little grain, as in a photograph."""
    rng = np.random.default_rng(seed)
    coarse = Image.fromarray(rng.integers(0, 256, (5, 5, 3), np.uint8))
    smooth = np.asarray(coarse.resize((width, height), Image.BICUBIC))
    return Image.fromarray((smooth + rng.normal(0, 6, smooth.shape)).clip(0, 255).astype(np.uint8))


def put(image, path, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)


def folder_of(count, folder="photos", seed=0, size=(24, 20)):
    for i in range(count):
        put(picture(*size, seed + i), f"{folder}/{i:03}.png")
    return folder


def pillow_pixels(path, mode="RGB"):
    """[height, width, channels]"""
    with Image.open(path) as image:
        return np.atleast_3d(np.asarray(ImageOps.exif_transpose(image).convert(mode)))


def mirror(*shape, dtype=np.float32):
    """A model that gives back its input."""
    n = Net("mirror", dtype=dtype)
    return save(n, n.op("Identity", n.input(*shape)), path="mirror.onnx")


def seen(folder, shape, *flags, dtype=np.float32):
    """What a model with this input gets for the folder."""
    run(mirror(*shape, dtype=dtype), "-i", folder, "-o", "seen.npy", *flags)
    return np.load("seen.npy")
