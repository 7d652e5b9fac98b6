"""Top-1 accuracy of a classifier, and mAP at IoU 0.5:0.95 of YOLOv5, in percent."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

THRESHOLDS = np.linspace(0.5, 0.95, 10)
Array = NDArray[Any]
Boxes = Array  # Rows of left, top, right, bottom, class and, for a detection, confidence.


def predict(model: Path, inputs: Array) -> Array:
    """Optimizations are off, so that a quantized model runs as the standard defines it."""
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(str(model), options)
    feed = session.get_inputs()[0]
    step = 1 if feed.shape[0] == 1 else 25
    return np.concatenate(
        [
            session.run(None, {feed.name: inputs[i : i + step]})[0]
            for i in range(0, len(inputs), step)
        ]
    )


def corners(centres: Array) -> Array:
    return np.hstack([centres[:, :2] - centres[:, 2:4] / 2, centres[:, :2] + centres[:, 2:4] / 2])


def overlap(box: Array, others: Boxes) -> Array:
    sides = np.minimum(box[2:4], others[:, 2:4]) - np.maximum(box[:2], others[:, :2])
    shared = sides.clip(0).prod(1)
    return shared / (
        (box[2:4] - box[:2]).prod() + (others[:, 2:4] - others[:, :2]).prod(1) - shared + 1e-9
    )


def detect(output: Array, confidence: float = 0.001) -> Boxes:
    scores = output[:, 5:] * output[:, 4:5]
    rows, classes = np.nonzero(scores > confidence)
    boxes = np.column_stack([corners(output[rows]), classes, scores[rows, classes]])
    boxes = boxes[np.argsort(-boxes[:, 5], kind="stable")[:3000]]
    kept: list[Array] = []
    while len(boxes) and len(kept) < 100:
        best, boxes = boxes[0], boxes[1:]
        kept.append(best)
        boxes = boxes[(boxes[:, 4] != best[4]) | (overlap(best, boxes) < 0.6)]
    return np.reshape(kept, (-1, 6))


def mean_average_precision(found: list[Boxes], truth: list[Boxes]) -> float:
    hits = []
    for boxes, wanted in zip(found, truth):
        taken = np.zeros((len(THRESHOLDS), len(wanted) + 1), bool)
        for box in boxes:
            fits = np.append(overlap(box, wanted) * (wanted[:, 4] == box[4]), 0) * ~taken
            hit = fits.max(1) >= THRESHOLDS
            taken[hit, fits.argmax(1)[hit]] = True
            hits.append([box[4], box[5], *hit])
    table = np.reshape(hits, (-1, 2 + len(THRESHOLDS)))
    table = table[np.argsort(-table[:, 1], kind="stable")]
    scores = []
    for kind, count in zip(*np.unique(np.concatenate(truth)[:, 4], return_counts=True)):
        for right in table[table[:, 0] == kind, 2:].cumsum(0).T:
            precision = np.maximum.accumulate((right / np.arange(1, len(right) + 1))[::-1])[::-1]
            scores.append(
                np.append(precision, 0)[
                    np.searchsorted(right / count, np.linspace(0, 1, 101))
                ].mean()
            )
    return 100 * float(np.mean(scores))


def score(outputs: Array, labels: Array) -> float:
    """`labels` are as sets.py writes them."""
    if outputs.ndim == 2:
        return 100 * float((outputs.argmax(1) == labels).mean())
    truth = [labels[labels[:, 5] == image, :5] for image in range(len(outputs))]
    return mean_average_precision([detect(output) for output in outputs], truth)
