"""Write a seeded model with YOLOv5's layers, for following the tutorial without PyTorch.

Usage: small_yolo.py OUTPUT.json [PHOTOS...]
It has the 6x6 stem, a residual block, the 5x5 pools and a head with one anchor. Each folder PHOTOS
gets images of noise. It needs only Python.
"""

import json
import math
import random
import struct
import sys
import zlib
from pathlib import Path

layers: list[dict[str, object]] = []
tensors: dict[str, object] = {}


def layer(name: str, kind: str, *inputs: str, **attrs: object) -> str:
    layers.append({"name": name, "type": kind, "inputs": inputs, "attrs": attrs})
    return name


def tensor(name: str, shape: list[int], low: float, high: float) -> str:
    tensors[name] = {
        "shape": shape,
        "data": [random.uniform(low, high) for _ in range(math.prod(shape))],
    }
    return name


def block(name: str, x: str, inputs: int, outputs: int, k: int, stride: int = 1) -> str:
    """Conv, BatchNormalization and Swish."""
    bound = 2 / (k * math.sqrt(inputs))
    weight = tensor(f"{name}.weight", [outputs, inputs, k, k], -bound, bound)
    y = layer(f"{name}/conv", "Conv2D", x, weight, strides=[stride] * 2, pads=[(k - 1) // 2] * 4)
    parameters = [
        tensor(f"{name}.{p}", [outputs], 0.3, 1) for p in ("gamma", "beta", "mean", "var")
    ]
    y = layer(f"{name}/bn", "BatchNormalization", y, *parameters)
    return layer(f"{name}/act", "Mul", y, layer(f"{name}/gate", "Sigmoid", y))


def constant(name: str, shape: list[int], data: list[float]) -> str:
    tensors[name] = {"shape": shape, "data": data}
    return name


def head(x: str, cells: int, stride: int) -> str:
    """Two classes."""
    y = layer("/head/conv", "Conv2D", x, tensor("head.weight", [7, 16, 1, 1], -0.5, 0.5))
    y = layer("/head/flat", "Reshape", y, shape=[1, 7, -1])
    y = layer("/head/gate", "Sigmoid", layer("/head/rows", "Transpose", y, perm=[0, 2, 1]))
    xy, wh, scores = (
        layer(f"/head/from{first}", "Slice", y, axes=[2], starts=[first], ends=[end])
        for first, end in ((0, 2), (2, 4), (4, 7))
    )
    grid = [
        (i - 0.5) * stride for row in range(cells) for column in range(cells) for i in (column, row)
    ]
    xy = layer("/head/offset", "Mul", xy, constant("head.stride", [1], [2 * stride]))
    xy = layer("/head/centre", "Add", xy, constant("head.grid", [cells * cells, 2], grid))
    wh = layer("/head/square", "Mul", wh, wh)
    wh = layer("/head/size", "Mul", wh, constant("head.anchor", [2], [4 * 16, 4 * 20]))
    return layer("candidates", "Concat", xy, wh, scores, axis=2)


def noise_png(width: int, height: int) -> bytes:
    rows = b"".join(b"\0" + random.randbytes(3 * width) for _ in range(height))
    header = struct.pack(">2I5B", width, height, 8, 2, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def main(path: str, *folders: str) -> None:
    random.seed(0)
    y = block("/model.1", block("/model.0", "images", 3, 8, 6, stride=2), 8, 16, 3, stride=2)
    residual = block("/model.2/cv2", block("/model.2/cv1", y, 16, 16, 1), 16, 16, 3)
    pools = [layer("/model.2/add", "Add", y, residual)]
    for i in range(3):
        pools.append(
            layer(f"/model.3/m{i}", "MaxPool", pools[-1], kernel_shape=[5, 5], pads=[2] * 4)
        )
    y = block("/model.3/cv", layer("/model.3/cat", "Concat", *pools, axis=1), 64, 16, 1)
    y = head(y, cells=16, stride=4)
    inputs = [{"name": "images", "shape": [1, 3, 64, 64]}]
    model = {
        "format": "ceras",
        "inputs": inputs,
        "outputs": [y],
        "layers": layers,
        "tensors": tensors,
    }
    Path(path).write_text(json.dumps(model))
    for photos in folders:
        Path(photos).mkdir()
        for i in range(100):
            Path(photos, f"{i}.png").write_bytes(noise_png(64, 48))


if __name__ == "__main__":
    main(*sys.argv[1:])
