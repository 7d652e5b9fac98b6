"""Seeded random graphs, rich in what the passes look for and in what only looks like it."""

import numpy as np
from onnx import TensorProto

from net import Net


class Grower:
    """Grows a graph of images, one random step at a time."""

    def __init__(self, seed):
        self.rng = np.random.RandomState(seed)
        self.n = Net(f"random{seed}", self.pick(9, 11, 13, 14, 17, 18, 20, 21, 24))
        self.batch = self.pick(1, 2, "batch")
        shape = (self.pick(2, 4, 6), self.pick(7, 8, 9), self.pick(6, 7, 10))
        self.input_shape = [3 if self.batch == "batch" else self.batch, *shape]
        self.values = [(self.n.input(self.batch, *shape), shape)]

    def pick(self, *choices):
        return choices[self.rng.randint(len(choices))]

    def spelled(self, op, x, since, **operands):
        """Add an operator whose integer operands were attributes before opset `since`."""
        if self.n.opset < since:
            return self.n.op(op, x, **operands)
        return self.n.op(op, x, *(self.n.ints(*values) for values in operands.values()))

    def conv_to(self, x, c, out, k, stride=1, dilation=1, **attrs):
        group = self.pick(*(g for g in (1, 1, 2, 3, c) if c % g == 0 and out % g == 0))
        geometry = {"strides": [stride] * 2, "dilations": [dilation] * 2, "group": group}
        return self.n.conv(x, (out, c // group, *k), bias=self.pick(0, 1), **geometry, **attrs)

    def conv(self, x, shape):
        out, stride = self.pick(2, 4, 6, 12), self.pick(1, 1, 2)
        k = [self.pick(1, 1, min(2, size), min(3, size)) for size in shape[1:]]
        pads = self.pick([0] * 4, [int(p) for p in self.rng.randint(0, 2, 4)])
        sizes = [(shape[1 + i] + pads[i] + pads[2 + i] - k[i]) // stride + 1 for i in (0, 1)]
        return self.conv_to(x, shape[0], out, k, stride, pads=pads), (out, *sizes)

    def affine(self, x, shape):
        n, c = self.n, shape[0]
        if self.pick(0, 1):
            return n.bn(x, c), shape
        sizes = self.pick((c, 1, 1), (1, c, 1, 1), (), (shape[2],), (1,))
        constant, op = (
            n.const(self.rng.uniform(0.5, 1.5, sizes)),
            self.pick("Mul", "Add", "Sub", "Div"),
        )
        return n.op(
            op, *((constant, x) if op != "Div" and self.pick(0, 1) else (x, constant))
        ), shape

    def activation(self, x, shape):
        n, kind = self.n, self.pick("Relu", "Tanh", "LeakyRelu", "HardSigmoid", "swish", "hard")
        if kind == "swish":
            return n.op("Mul", x, n.op("Sigmoid", x)), shape
        if kind == "hard":
            gate = n.op("Min", n.op("Relu", n.add(x, n.const(self.pick(3, 3, 2)))), n.const(6))
            return n.op("Div", n.op("Mul", gate, x), n.const(6)), shape
        return n.op(kind, x), shape

    def branch(self, x, shape):
        kind, c = self.pick("conv", "conv", "chain", "pool", "skip"), shape[0]
        if kind == "chain":
            x = self.conv_to(x, c, c, (1, 1))
        if kind == "pool":
            counts = {"count_include_pad": self.pick(1, 1, 0)}
            x = self.n.op("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4, **counts)
        elif kind != "skip":
            k = self.pick((1, 1), (3, 3), (1, 3), (3, 1), (5, 5))
            x = self.conv_to(x, c, c, k, dilation=self.pick(1, 1, 2))
        x, _ = self.pick(self.affine, self.affine, self.alias, self.activation)(x, shape)
        if self.rng.rand() < 0.1:
            self.values.insert(0, (x, shape))
        return x

    def block(self, x, shape):
        terms = [self.branch(x, shape) for _ in range(self.pick(2, 3, 4))]
        terms += [v for v, s in self.values if s == shape and self.rng.rand() < 0.15]
        while len(terms) > 1:
            self.rng.shuffle(terms)
            terms.append(self.n.op(self.pick("Add", "Add", "Sub", "Sum"), terms.pop(), terms.pop()))
        return terms[0], shape

    def pad(self, x, shape):
        top, left, bottom, right = (int(p) for p in self.rng.randint(0, 3, 4))
        y = self.spelled("Pad", x, 11, pads=[0, 0, top, left, 0, 0, bottom, right])
        return y, (shape[0], shape[1] + top + bottom, shape[2] + left + right)

    def pool(self, x, shape):
        k = min(self.pick(1, 2, 3), *shape[1:])
        y = self.n.op(self.pick("MaxPool", "AveragePool"), x, kernel_shape=[k, k])
        return y, (shape[0], shape[1] - k + 1, shape[2] - k + 1)

    def concat(self, x, shape):
        parts = [self.conv_to(x, shape[0], 2, (k, k)) for k in (1, 3)]
        return self.n.op("Concat", *parts, axis=self.pick(1, -3) if self.n.opset > 10 else 1), (
            4,
            *shape[1:],
        )

    def transpose(self, x, shape):
        order = [int(axis) for axis in self.rng.permutation(3)]
        y = self.n.op("Transpose", x, perm=[0, *(axis + 1 for axis in order)])
        return y, tuple(shape[axis] for axis in order)

    def slice(self, x, shape):
        axis = self.pick(1, 2)
        start = self.rng.randint(min(3, shape[axis]))
        y = self.spelled("Slice", x, 10, starts=[start], ends=[99], axes=[axis + 1])
        return y, tuple(size - start * (i == axis) for i, size in enumerate(shape))

    def reshape(self, x, shape):
        n, (c, h, w) = self.n, shape
        batch = n.op("Gather", n.op("Shape", x), n.ints(0))
        target = n.op("Concat", batch, n.ints(c, self.pick(w, -1), h), axis=0)
        return n.op("Reshape", self.pick(x, n.op("Flatten", x)), target), (c, w, h)

    def alias(self, x, shape):
        kind = self.pick("Identity", "Dropout", "cast")
        if kind != "cast":
            return self.n.op(kind, x), shape
        wide = self.n.op("Cast", x, to=TensorProto.DOUBLE)
        return self.n.op("Cast", wide, to=TensorProto.FLOAT), shape

    def model(self):
        steps = [self.conv] * 4 + [self.affine] * 4 + [self.activation, self.block] * 2
        steps += [
            self.pad,
            self.pool,
            self.concat,
            self.transpose,
            self.slice,
            self.reshape,
            self.alias,
        ]
        for _ in range(self.rng.randint(4, 16)):
            source = self.values[-1] if self.rng.rand() < 0.85 else self.pick(*self.values)
            self.values.append(self.pick(*steps)(*source))
        exposed = [v for v, _ in self.values[:-1] if v != "x" and self.rng.rand() < 0.1]
        self.n.output(*dict.fromkeys([*exposed, self.values[-1][0]]))
        for output in self.n.graph.output:  # ONNX cannot infer every rank, but demands one.
            output.type.tensor_type.elem_type = TensorProto.FLOAT
            for _ in range(4):
                output.type.tensor_type.shape.dim.add()
        return self.n.model()
