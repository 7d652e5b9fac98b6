"""Miniature YOLOs of any size, and NumPy's way from their outputs to boxes."""

import numpy as np
import onnx

from net import Net

CLASSES = 3
BINS = 4
ANCHORS = {4: [[6, 9], [14, 10]], 8: [[20, 26], [40, 30]]}


def features(n, batch, height, width):
    """By their strides."""
    x = n.op("Relu", n.conv(n.input(batch, 3, height, width), (8, 3, 3, 3), strides=[2, 2]))
    fine = n.op("Relu", n.conv(x, (8, 8, 3, 3), strides=[2, 2], bias=True))
    coarse = n.op("Relu", n.conv(fine, (8, 8, 3, 3), strides=[2, 2], bias=True))
    up = n.op("Resize", coarse, "", n.const([1, 1, 2, 2]))
    return {4: n.add(fine, up), 8: coarse}


def last(n, x, bias):
    weight = n.rng.normal(0, 0.07, (len(bias), 8, 1, 1))
    return n.op("Conv", x, n.const(weight), n.const(bias))


def cells(height, width):
    return np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1)


def anchored(n, batch, height, width, exponent=2):
    """As YOLOv5."""
    rows, count = [], 5 + CLASSES
    for stride, x in features(n, batch, height, width).items():
        h, w = height // stride, width // stride
        y = n.op("Reshape", last(n, x, [0, 0, 0, 0, -0.5, 0, 0, 0] * 2), n.ints(-1, 2, count, h, w))
        y = n.op("Sigmoid", n.op("Transpose", y, perm=[0, 1, 3, 4, 2]))
        xy, wh, scores = n.multi("Split", 3, y, n.ints(2, 2, count - 4), axis=4)
        grid = np.broadcast_to(cells(h, w) - 0.5, (1, 2, h, w, 2))
        sizes = np.broadcast_to(np.reshape(ANCHORS[stride], (1, 2, 1, 1, 2)), grid.shape)
        xy = n.op("Mul", n.add(n.op("Mul", xy, n.const(2)), n.const(grid)), n.const(stride))
        wh = n.op("Pow", n.op("Mul", wh, n.const(2)), n.const(exponent))
        y = n.op("Concat", xy, n.op("Mul", wh, n.const(sizes)), scores, axis=4)
        rows.append(n.op("Reshape", y, n.ints(-1, 2 * h * w, count)))
    return n.op("Concat", *rows, axis=1)


def anchor_free(n, batch, height, width):
    """As YOLOv8."""
    maps, points, strides = [], [], []
    for stride, x in features(n, batch, height, width).items():
        both = n.op("Concat", last(n, x, [0] * 4 * BINS), last(n, x, [-1] * CLASSES), axis=1)
        maps.append(n.op("Reshape", both, n.ints(0, 4 * BINS + CLASSES, -1)))
        points.append(cells(height // stride, width // stride).reshape(-1, 2) + 0.5)
        strides += [stride] * len(points[-1])
    y, scores = n.multi(
        "Split", 2, n.op("Concat", *maps, axis=2), n.ints(4 * BINS, CLASSES), axis=1
    )
    y = n.op("Transpose", n.op("Reshape", y, n.ints(0, 4, BINS, len(strides))), perm=[0, 2, 1, 3])
    y = n.op("Conv", n.op("Softmax", y, axis=1), n.const(np.arange(BINS).reshape(1, -1, 1, 1)))
    before, after = n.multi("Split", 2, n.op("Reshape", y, n.ints(0, 4, len(strides))), axis=1)
    middles = n.const(np.concatenate(points).T[None])
    first, second = n.op("Sub", middles, before), n.add(middles, after)
    centre = n.op("Div", n.add(first, second), n.const(2))
    boxes = n.op("Concat", centre, n.op("Sub", second, first), axis=1)
    return n.op("Concat", n.op("Mul", boxes, n.const([strides])), n.op("Sigmoid", scores), axis=1)


def final(n, batch, height, width):
    """As YOLOv10: the 20 best cells, with no NMS."""
    y = n.op("Transpose", anchor_free(n, batch, height, width), perm=[0, 2, 1])
    centre, size, scores = n.multi("Split", 3, y, n.ints(2, 2, CLASSES), axis=2)
    half, best = n.op("Div", size, n.const(2)), n.op("ReduceMax", scores, axes=[2])
    kinds = n.op("Cast", n.op("ArgMax", scores, axis=2), to=1)
    rows = n.op("Concat", n.op("Sub", centre, half), n.add(centre, half), best, kinds, axis=2)
    order = n.multi("TopK", 2, best, n.ints(20), axis=1)[1]
    return n.op("GatherElements", rows, n.op("Tile", order, n.ints(1, 1, 6)), axis=1)


def export(head, path="in.onnx", batch=1, height=48, width=64, **options):
    n = Net("detector")
    n.output(head(n, batch, height, width, **options))
    onnx.save(n.model(), path)
    return path


def overlaps(box, others):
    shared = (np.minimum(box[2:4], others[:, 2:4]) - np.maximum(box[:2], others[:, :2])).clip(0)
    areas = (box[2:4] - box[:2]).prod() + (others[:, 2:4] - others[:, :2]).prod(1)
    return shared.prod(1) / (areas - shared.prod(1))


def boxes_in(y, confidence=0.25, iou=0.45, most=100, every_class=False):
    """Rows of left, top, right, bottom, confidence and class, for one image's output."""
    if y.shape[1] == 6:
        return y[y[:, 4] > confidence][:most]
    y = y if y.shape[1] == 5 + CLASSES else np.insert(y.T, 4, 1, axis=1)
    scores = y[:, 5:] * y[:, 4:5]
    allowed = every_class | (np.arange(CLASSES) == scores.argmax(1)[:, None])
    rows, kinds = np.nonzero((scores > confidence) & allowed)
    centre, half = y[rows, :2], y[rows, 2:4] / 2
    rest = np.column_stack([centre - half, centre + half, scores[rows, kinds], kinds])
    rest, kept = rest[np.argsort(-rest[:, 4], kind="stable")], []
    while len(rest) and len(kept) < most:
        kept.append(best := rest[0])
        rest = rest[1:][(rest[1:, 5] != best[5]) | ~(overlaps(best, rest[1:]) > iou)]
    return np.reshape(kept, (-1, 6))


def assert_same_boxes(got, want, tolerance=1e-3):
    """`got` is filled up with zeros. Boxes of equal confidence may come in any order."""
    assert len(want) > 0
    assert not got[len(want) :].any()
    np.testing.assert_allclose(got[: len(want), 4], want[:, 4], atol=1e-5)
    assert np.abs(got[None, : len(want)] - want[:, None]).max(2).min(1).max() < tolerance
