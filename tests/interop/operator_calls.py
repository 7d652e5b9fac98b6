"""Seeded calls of the operators that normalize, index, select and sample, many to a model."""

import numpy as np
import onnx
from onnx.helper import make_tensor_value_info

from net import Net

FLOATS = (np.float32, np.float32, np.float64)
NUMBERS = (*FLOATS, np.int32, np.int64)
MOVED = (*NUMBERS, np.float16, np.uint8, np.int16, np.bool_)


class Calls(Net):
    """Operands are inputs, or with `constant` weights. There are no ties and no repeated indices
    among the latter, so that they can be folded. With `narrow` nothing is float64."""

    def __init__(self, name, opset, constant=False, narrow=False):
        super().__init__(name, opset)
        self.constant, self.narrow, self.feed = constant, narrow, {}

    def pick(self, *choices):
        return choices[self.rng.randint(len(choices))]

    def between(self, low, high):
        return int(self.rng.randint(low, high + 1))

    def kind(self, dtypes):
        return self.pick(*(d for d in dtypes if not (self.narrow and d == np.float64)))

    def shape(self, rank):
        return [self.pick(1, 2, 3, 4, 7) for _ in range(rank)]

    def values(self, shape, dtype=np.float32):
        if np.issubdtype(dtype, np.floating):
            return self.rng.normal(0.3, 2, shape).astype(dtype)
        return self.rng.randint(-1 if dtype == np.bool_ else -9, 2, shape).astype(dtype)

    def fed(self, array):
        name = f"x{len(self.feed)}"
        self.feed[name] = np.array(array, order="C")
        return self.input(*array.shape, name=name, dtype=array.dtype)

    def operand(self, array):
        """An input comes in any order of its axes, and may begin inside its buffer."""
        if self.constant:
            return self.const(array, array.dtype)
        order = self.rng.permutation(array.ndim)
        stored = array.transpose(order)
        if self.opset >= 10 and self.pick(False, True):
            longer = self.fed(np.concatenate([np.zeros_like(stored[:1]), stored]))
            x = self.op("Slice", longer, self.ints(1), self.ints(len(stored) + 1))
        else:
            x = self.fed(stored)
        return self.op("Transpose", x, perm=np.argsort(order).tolist())

    def indices(self, positions, sizes, dtype=np.int64):
        """Some of them count from the end."""
        from_end = self.rng.randint(2, size=positions.shape)
        return self.operand((positions - from_end * np.array(sizes, int)).astype(dtype))

    def save(self, path="in.onnx"):
        onnx.save(self.model(), path)
        return path


def lrn(n, rank=4, sizes=(1, 3, 5, 11)):
    x = n.operand(n.values(n.shape(rank)))
    attrs = {
        "alpha": n.pick(1e-4, 0.3, 2.0),
        "beta": n.pick(0.75, 0.5, 1.2),
        "bias": n.pick(2.0, 0.5),
    }
    return [n.op("LRN", x, size=n.pick(*sizes), **n.pick({}, attrs, attrs))]


def group_normalization(n):
    groups, shape = n.between(1, 4), n.shape(n.between(2, 5))
    shape[1] = groups * n.between(3, 5)
    parameters = [n.operand(n.values([groups if n.opset < 21 else shape[1]])) for _ in "ab"]
    x = n.operand(n.values(shape))
    y = n.op("GroupNormalization", x, *parameters, num_groups=groups, epsilon=n.pick(0.01, 0.5))
    n.graph.value_info.append(make_tensor_value_info(y, onnx.TensorProto.FLOAT, shape))
    return [n.op("Identity", y)]  # ONNX cannot infer its type.


def lp_normalization(n):
    rank = n.between(1, 4)
    x = n.values(n.shape(rank), n.kind(FLOATS))
    if not n.constant:
        x[n.rng.rand(*x.shape) < 0.4] = 0
    return [n.op("LpNormalization", n.operand(x), axis=n.between(-rank, rank - 1), p=n.pick(1, 2))]


def top_k(n):
    rank = n.between(1, 4)
    shape, axis = n.shape(rank), n.between(-rank, rank - 1)
    shape[axis] = n.pick(1, 2, 5, 16, 37, 300)
    x = n.rng.permutation(np.prod(shape)).reshape(shape) - 20
    x = x if n.constant else x % n.pick(3, 50, 10_000) - 2
    x = n.operand(x.astype(n.kind(NUMBERS) if n.opset >= 11 else np.float32))
    k = n.pick(1, shape[axis], n.between(1, shape[axis]))
    if n.opset < 10:
        return n.multi("TopK", 2, x, axis=axis, k=k)
    attrs = {"largest": n.pick(0, 1)} if n.opset >= 11 else {}
    return n.multi("TopK", 2, x, n.ints(k), axis=axis, **attrs)


def gather_elements(n):
    rank = n.between(1, 4)
    shape, axis = n.shape(rank), n.between(-rank, rank - 1)
    taken = [n.pick(size, n.between(1, size)) for size in shape]
    taken[axis] = n.between(1, 9)
    indices = n.indices(
        n.rng.randint(shape[axis], size=taken), shape[axis], n.pick(np.int32, np.int64)
    )
    return [n.op("GatherElements", n.operand(n.values(shape, n.kind(MOVED))), indices, axis=axis)]


def gather_nd(n):
    shape = n.shape(n.between(1, 4))
    shared = n.between(0, len(shape) - 1) if n.opset >= 12 else 0
    sizes = shape[shared : n.between(shared + 1, len(shape))]
    tuples = n.rng.randint(sizes, size=[*shape[:shared], *n.shape(n.between(0, 2)), len(sizes)])
    x = n.operand(n.values(shape, n.kind(MOVED)))
    attrs = {"batch_dims": shared} if shared else {}
    return [n.op("GatherND", x, n.indices(tuples, sizes), **attrs)]


def scatter_nd(n, reduction=None):
    known = 1 if n.opset < 16 else 3 if n.opset < 18 else 5
    reduction = reduction or n.pick(*("none", "add", "mul", "max", "min")[:known])
    dtype = n.kind(MOVED if reduction == "none" else NUMBERS)
    shape = n.shape(n.between(1, 4))
    sizes = shape[: n.between(1, len(shape))]
    repeats = reduction != "none" and not n.constant
    count = n.between(1, 8 if repeats else int(np.prod(sizes)))
    places = n.rng.choice(np.prod(sizes), n.pick([count], [1, count], [count, 1]), repeats)
    indices = n.indices(np.stack(np.unravel_index(places, sizes), -1), sizes)
    updates = n.operand(n.values([*places.shape, *shape[len(sizes) :]], dtype))
    attrs = {"reduction": reduction} if n.opset >= 16 else {}
    return [n.op("ScatterND", n.operand(n.values(shape, dtype)), indices, updates, **attrs)]


def cumsum(n):
    rank = n.between(1, 4)
    shape, axis = n.shape(rank), n.between(-rank, rank - 1)
    shape[axis] = n.pick(1, 2, 16, 17, 257)
    x = n.operand(n.values(shape, n.kind(NUMBERS)))
    axis = n.const(axis, n.pick(np.int32, np.int64))
    return [n.op("CumSum", x, axis, exclusive=n.pick(0, 1), reverse=n.pick(0, 1))]


def grid_sample(n, rank=None, mode=None, least=1):
    rank = rank or (2 if n.opset < 20 else n.pick(2, 2, 3))
    mode = mode or n.pick("nearest", "linear", "cubic" if rank == 2 else "linear")
    # The reference implementation has another idea of a cubic border.
    border = [] if mode == "cubic" and (n.constant or rank != 2) else ["border"]
    batch, channels = n.between(1, 2), n.pick(1, 3)
    x = n.values([batch, channels, *(max(size, least) for size in n.shape(rank))])
    grid = n.rng.normal(0, n.pick(0.5, 2), [batch, *(n.between(1, 4) for _ in range(rank)), rank])
    if not n.constant:  # Corners, centres and halves.
        grid = np.where(n.rng.rand(*grid.shape) < 0.3, np.round(grid * 4) / 4, grid)
    attrs = {
        "mode": f"bi{mode}" if n.opset < 20 and mode != "nearest" else mode,
        "padding_mode": n.pick("zeros", "reflection", *border),
        "align_corners": n.pick(0, 1),
    }
    return [n.op("GridSample", n.operand(x), n.operand(grid.astype(np.float32)), **attrs)]


def non_max_suppression(n):
    batch, classes, count = n.between(1, 3), n.between(1, 3), n.pick(1, 5, 60)
    boxes, scores = n.values([batch, count, 4]), n.values([batch, classes, count])
    if n.pick(False, True):  # Equal scores, empty boxes, and overlaps of exactly the threshold.
        boxes, scores = np.round(boxes), np.round(scores)
    limits = [
        n.const(n.pick([3], 7, [2**63 - 1], [2**63 - 1], [-1]), np.int64),
        n.const(n.pick([0.0], 0.25, [0.5], [1.0])),
        n.const(n.pick([0.0], 1.0, [99.0])),
    ][: n.pick(0, 1, 2, 2, 3, 3, 3)]
    operands = [n.operand(boxes), n.operand(scores), *limits]
    return [n.op("NonMaxSuppression", *operands, center_point_box=n.pick(0, 1))]


def calls_of(add, opset, count=20, **options):
    n = Calls(f"{add.__name__}{opset}", opset, **options)
    for _ in range(count):
        n.output(*add(n))
    return n
