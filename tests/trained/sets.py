"""Write each trained model with its calibration and test inputs.

Usage: sets.py OUTPUT_FOLDER [PHOTOS]
For each NAME: NAME.onnx, NAME.calibration.npy, NAME.test.npy and NAME.labels.npy.

The fashion_* models were trained by train_fashion.py on Zalando Research's Fashion-MNIST, which
Debian has as dataset-fashion-mnist. PHOTOS adds models whose data may not be passed on:

  yolov5n.onnx       Ultralytics' weights, exported at 320x320
  coco/calibration/  COCO images of at most 320x320
  coco/test/         the same, each with its boxes in a .txt file, as YOLO has them
  cifar/             resnet56.onnx, and CIFAR-10 as calibration.webp and test.webp: 100 images a
                     row, in which the classes take turns
  imagenet/          one 224x224 image of each ImageNet class, in their order, for timm's models
"""

import gzip
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from score import Array, corners

HERE = Path(__file__).resolve().parent
FASHION = Path("/usr/share/datasets/fashion-mnist")
YOLO_SIZE = 320
MOMENTS = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]
TIMM = {
    "mobilenet_v3": "mobilenetv3_small_100.lamb_in1k",
    "efficientnet_b0": "efficientnet_b0.ra_in1k",
    "mobilenet_v2": "mobilenetv2_100.ra_in1k",
    "resnet18": "resnet18.a1_in1k",
}


def save(model: Path, **arrays: Array) -> None:
    for name, array in arrays.items():
        np.save(model.with_suffix(f".{name}.npy"), array)


def fashion_data(split: str) -> tuple[Array, Array]:
    """The images and labels of `train` or `t10k`."""

    def read(name: str, header: int) -> NDArray[np.uint8]:
        with gzip.open(FASHION / f"{split}-{name}-ubyte.gz") as file:
            return np.frombuffer(file.read(), np.uint8, offset=header)

    images = read("images-idx3", 16).reshape(-1, 1, 28, 28) / np.float32(255)
    return images, read("labels-idx1", 8).astype(np.int64)


def fashion(folder: Path) -> None:
    calibration, (test, labels) = fashion_data("train")[0][:1024], fashion_data("t10k")
    for source in HERE.glob("fashion_*.onnx"):
        model = Path(shutil.copyfile(source, folder / source.name))
        save(model, calibration=calibration, test=test, labels=labels)


def stack(images: Iterable[Image.Image]) -> Array:
    planes = [np.asarray(image.convert("RGB")).transpose(2, 0, 1) for image in images]
    return np.stack(planes) / np.float32(255)


def yolo(folder: Path, photos: Path) -> None:
    def padded(path: Path) -> Image.Image:
        image, canvas = Image.open(path), Image.new("RGB", (YOLO_SIZE, YOLO_SIZE), (114, 114, 114))
        canvas.paste(image, ((YOLO_SIZE - image.width) // 2, (YOLO_SIZE - image.height) // 2))
        return canvas

    def boxes(index: int, path: Path) -> Array:
        """Rows of left, top, right, bottom, class and image."""
        rows = np.array(path.with_suffix(".txt").read_text().split(), float).reshape(-1, 5)
        size = np.tile(Image.open(path).size, 2)
        places = corners(rows[:, 1:]) * size + (YOLO_SIZE - size) // 2
        return np.column_stack([places, rows[:, 0], np.full(len(rows), index)])

    model = Path(shutil.copyfile(photos / "yolov5n.onnx", folder / "yolov5n.onnx"))
    sets = {name: sorted(photos.glob(f"coco/{name}/*.jpg")) for name in ("calibration", "test")}
    save(model, **{name: stack(map(padded, paths)) for name, paths in sets.items()})
    save(model, labels=np.concatenate([boxes(*entry) for entry in enumerate(sets["test"])]))


def cifar(folder: Path, photos: Path) -> None:
    def images(name: str) -> Array:
        sheet = stack([Image.open(photos / f"cifar/{name}.webp")]).reshape(3, -1, 32, 100, 32)
        return (sheet.transpose(1, 3, 0, 2, 4).reshape(-1, 3, 32, 32) - MOMENTS[0]) / MOMENTS[1]

    model = Path(shutil.copyfile(photos / "cifar/resnet56.onnx", folder / "resnet56.onnx"))
    test = images("test")
    save(model, calibration=images("calibration"), test=test, labels=np.arange(len(test)) % 10)


def imagenet(model: Path, weights: str, photos: Path) -> None:
    import timm
    import torch

    torch.onnx.export(
        timm.create_model(weights, pretrained=True).eval(),
        (torch.zeros(1, 3, 224, 224),),
        str(model),
        input_names=["input"],
        output_names=["output"],
        dynamic_axes={"input": {0: "batch"}, "output": {0: "batch"}},
        opset_version=17,
        do_constant_folding=False,
        dynamo=False,
    )
    pixels = stack(map(Image.open, sorted(photos.glob("imagenet/*.jpg"))))
    images, labels = (pixels - MOMENTS[0]) / MOMENTS[1], np.arange(len(pixels))
    tested = labels % 8 != 0
    save(model, calibration=images[~tested], test=images[tested], labels=labels[tested])


def main(folder: Path, photos: Path | None = None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    fashion(folder)
    if photos:
        yolo(folder, photos)
        cifar(folder, photos)
        for name, weights in TIMM.items():
            imagenet(folder / f"{name}.onnx", weights, photos)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
