"""Networks that reach every kernel, for the runtimes."""

import numpy as np
import onnx

from net import Net


def save(net, *outputs, path="in.onnx"):
    net.output(*outputs)
    onnx.save(net.model(), path)
    return path


def small_cnn(batch=1):
    n = Net("small")
    x = n.op("Relu", n.conv_bn(n.input(batch, 3, 12, 12), (8, 3, 3, 3)))
    y = n.op("HardSwish", n.conv(x, (8, 8, 1, 1), bias=True))
    return save(n, n.op("Sigmoid", n.add(y, x)))


def every_kernel():
    n = Net("every")
    x = n.op("Relu", n.conv(n.input(1, 3, 45, 41), (20, 3, 5, 5), bias=True, strides=[2, 2]))
    large = n.conv_bn(x, (35, 20, 3, 3))
    large = n.op("Mul", large, n.op("Sigmoid", large))
    pooled = n.op("MaxPool", large, kernel_shape=[3, 3], strides=[2, 2])
    small = n.op("HardSwish", n.conv(pooled, (70, 35, 3, 3), bias=True))
    deep = n.op("LeakyRelu", n.conv(small, (70, 1, 5, 5), group=70))
    gate = n.op("Sigmoid", n.conv(n.op("GlobalAveragePool", deep), (70, 70, 1, 1)))
    grouped = n.conv(n.op("Mul", deep, gate), (6, 35, 3, 3), group=2, dilations=[2, 1])
    up = n.op("ConvTranspose", grouped, n.random(6, 4, 2, 2), n.random(4), strides=[2, 2])
    resized = n.op("Resize", grouped, "", n.const([1, 1, 2, 2]), mode="linear")
    joined = n.op("AveragePool", n.op("Concat", up, resized, axis=1), kernel_shape=[2, 2])
    tokens = n.op("Reshape", joined, n.ints(2, 5, -1))
    scores = n.op("MatMul", tokens, n.op("Transpose", tokens, perm=[0, 2, 1]))
    weights = n.op("Softmax", n.op("Div", scores, n.const(300.0)))
    mixed = n.op("Sqrt", n.op("Abs", n.op("MatMul", weights, tokens)))
    chosen = n.op("Where", n.op("Less", tokens, n.const(-9.0)), tokens, mixed)
    picked = n.op("Gather", chosen, n.ints(3, -1, 0), axis=2)
    logits = n.op("Gemm", n.op("Flatten", picked), n.random(7, 15), n.random(7), transB=1)
    return save(n, logits, n.op("Cast", joined, to=onnx.TensorProto.FLOAT), n.op("Tanh", up))


def random_window(seed):
    """A convolution or a pool, of sizes around those at which the kernels change their ways."""
    rng = np.random.default_rng(seed)
    n = Net(f"window{seed}")

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    kind = pick("winograd", "winograd", "dense", "pointwise", "depthwise", "grouped", "pool")
    rank = 2 if kind == "winograd" else pick(1, 2, 2, 2, 3)
    groups = {"depthwise": pick(3, 8, 21, 40), "grouped": pick(2, 3)}.get(kind, 1)
    inputs = 1 if kind == "depthwise" else pick(16, 19, 48, 300 if rank == 2 else 5)
    if kind not in ("winograd", "depthwise") and pick(0, 1):
        inputs = pick(1, 3, 7)
    outputs = pick(1, 1, 2) if kind == "depthwise" else pick(1, 9, 16, 31, 64, 130)
    kernel = [{"winograd": 3, "pointwise": 1}.get(kind, pick(1, 2, 3, 5)) for _ in range(rank)]
    plain = kind == "winograd"
    attrs = {
        "strides": [1 if plain else pick(1, 1, 2, 3) for _ in kernel],
        "dilations": [1 if plain else pick(1, 1, 2) for _ in kernel],
        "pads": [int(rng.integers(k if kind == "pool" else k + 1)) for k in kernel * 2],
    }
    size = [int(rng.integers(9, 11 if rank == 3 else 30)) for _ in kernel]
    x = n.input(pick(1, 1, 2), groups * inputs, *size)
    if kind == "pool":
        return save(n, n.op("MaxPool", x, kernel_shape=kernel, **attrs))
    y = n.conv(x, (groups * outputs, inputs, *kernel), bias=pick(0, 1), group=groups, **attrs)
    return save(n, n.op(pick("Identity", "Relu", "Sigmoid", "HardSwish", "Tanh", "Elu"), y))
