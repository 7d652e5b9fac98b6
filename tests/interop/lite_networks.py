"""TFLite graphs, each for some operators. All take a Lite, and return their outputs."""

import numpy as np

from lite import RELU, RELU6, RELU_N1_TO_1, SAME, VALID

NETWORKS = {}
FLOAT, INT8, UINT8 = "float32", "int8", "uint8"


def network(*dtypes):
    def register(function):
        NETWORKS[function] = dtypes or (FLOAT, INT8, UINT8)
        return function

    return register


def image(n, channels=6):
    return n.input(1, 11, 10, channels)


@network()
def convolutions(n):
    x = image(n)
    return [
        n.conv(x, 20, act=RELU),
        n.conv(x, 5, (3, 2), (2, 1), act=RELU6),
        n.conv(x, 7, (1, 1), (2, 2), VALID, act=RELU_N1_TO_1),
        n.conv(x, 4, (2, 3), dilation=(3, 2)),
        n.conv(x, 6, (3, 3), (2, 2), depthwise=True, act=RELU6),
        n.conv(x, 18, (5, 3), padding=VALID, dilation=(1, 2), depthwise=True),
        n.conv(n.conv(x, 32, (1, 1)), 16),
    ]


@network(FLOAT, INT8)
def transposed_convolutions(n):
    x = image(n)
    outputs = []
    for kernel, stride, padding, size in [
        (3, 2, SAME, (22, 20)),
        (3, 2, VALID, (23, 21)),
        (2, 2, VALID, (22, 20)),
        (4, 2, SAME, (21, 19)),
    ]:
        weight, bias = n.weights(x, [4, kernel, kernel, 6])
        operands = [n.ints([1, *size, 4]), weight, x, bias]
        fields = {"padding": padding, "strideH": stride, "strideW": stride}
        outputs.append(n.op("TRANSPOSE_CONV", operands, [1, *size, 4], "TransposeConv", **fields))
    return outputs


@network()
def dense_layers(n):
    x = n.conv(image(n), 3, stride=(2, 2))
    return [n.dense(x, 300), n.dense(n.dense(x, 40, fusedActivationFunction=RELU), 9, True)]


@network()
def pools(n):
    x = image(n, 19)
    return [
        n.pool(name, x, *window)
        for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D")
        for window in [
            ((2, 2), (2, 2), VALID),
            ((3, 4), (2, 1), SAME),
            ((11, 10), (1, 1), VALID),
            ((2, 3), (1, 1), VALID, RELU),
        ]
    ]


@network()
def arithmetic(n):
    x = image(n, 21)
    y = n.conv(x, 21)
    gate = n.conv(n.pool("MAX_POOL_2D", x, (11, 10), (1, 1), VALID), 21, (1, 1))
    fixed = n.const(n.numbers([21]), n.grid(3))
    return [
        n.op(name.upper(), [y, other], None, name, n.grid(16), fusedActivationFunction=act)
        for name in ("Add", "Sub", "Mul")
        for other, act in [(x, 0), (gate, RELU), (fixed, RELU6)]
    ]


@network()
def means(n):
    x = n.conv(image(n), 40)
    return [
        n.op("MEAN", [x, n.ints(axes)], shape, "Reducer", n.grid(3), keepDims=len(shape) == 4)
        for axes, shape in [
            ([1, 2], [1, 40]),
            ([2, 1], [1, 1, 1, 40]),
            ([-1], [1, 11, 10]),
            ([1], [1, 1, 10, 40]),
        ]
    ]


@network()
def activations(n):
    outputs = []
    for span in (1, 7, 20, 90):
        x = n.input(1, 4, 32, 16, grid=n.grid(span))
        signs = None if n.is_float else (1 / 128, 128 if n.dtype == np.uint8 else 0)
        outputs += [
            n.op("LOGISTIC", [x], grid=n.shares()),
            n.op("TANH", [x], grid=signs),
            n.op("HARD_SWISH", [x], grid=n.grid(span)),
            n.op("LEAKY_RELU", [x], None, "LeakyRelu", n.grid(span), alpha=0.1),
            n.op("RELU", [x], grid=n.grid(span)),
        ]
        outputs += [n.move("RELU6", [x], None)] if span > 15 else []
    return outputs


@network()
def softmaxes(n):
    sizes = [(200, 2, 10), (60, 10, 30), (4, 300, 12), (30, 21, 2), (20, 7, 400)]
    rows = [n.input(count, length, grid=n.grid(span)) for count, length, span in sizes]
    return [*map(n.softmax, rows), n.softmax(n.conv(image(n), 5), 0.4)]


@network()
def resizes(n):
    x = image(n)
    return [
        n.move(
            name,
            [x, n.ints(size)],
            [1, *size, 6],
            kind,
            alignCorners=aligns,
            halfPixelCenters=centres,
        )
        for name, kind in [
            ("RESIZE_BILINEAR", "ResizeBilinear"),
            ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
        ]
        for size in [(22, 20), (27, 7)]
        for aligns, centres in [(False, False), (True, False), (False, True)]
    ]


@network()
def movements(n):
    x = n.conv(image(n), 8)
    pads = n.ints([[0, 0], [1, 2], [0, 1], [0, 0]])
    parts = [n.tensor([1, 11, 10, size], n.grid_of(x)) for size in (4, 4, 3, 5)]
    n.add_operator("SPLIT", [n.ints(3), x], parts[:2], "Split", numSplits=2)
    n.add_operator("SPLIT_V", [x, n.ints([3, 5]), n.ints(-1)], parts[2:], "SplitV", numSplits=2)
    bounds = [n.ints(values) for values in ([0, 1, 9, 2], [0, 9, 0, 3], [1, 2, -3, 1])]
    masks = {"beginMask": 1, "endMask": 5, "shrinkAxisMask": 8}
    even = n.move(
        "SLICE", [x, n.ints([0, 1, 0, 0]), n.ints([1, -1, 10, 8])], [1, 10, 10, 8], "Slice"
    )
    return [
        n.conv(n.move("PAD", [x, pads], [1, 14, 11, 8], "Pad"), 4, stride=(2, 2), padding=VALID),
        n.move("PAD", [x, n.ints([[0, 0], [0, 0], [1, 0], [2, 3]])], [1, 11, 11, 13], "Pad"),
        n.move("CONCATENATION", parts[::-1], [1, 11, 10, 16], "Concatenation", axis=-1),
        n.move("PACK", parts[:2], [1, 11, 2, 10, 4], "Pack", valuesCount=2, axis=2),
        n.move("RESHAPE", [x, n.ints([1, -1, 4])], [1, 220, 4], "Reshape", newShape=[1, -1, 4]),
        n.move("TRANSPOSE", [x, n.ints([0, 2, 3, 1])], [1, 10, 8, 11], "Transpose"),
        n.move("STRIDED_SLICE", [x, *bounds], [1, 4, 4], "StridedSlice", **masks),
        n.move("SPACE_TO_DEPTH", [even], [1, 5, 5, 32], "SpaceToDepth", blockSize=2),
        n.move("DEPTH_TO_SPACE", [x], [1, 22, 20, 2], "DepthToSpace", blockSize=2),
        n.move("SQUEEZE", [x], [11, 10, 8], "Squeeze", squeezeDims=[0]),
        n.op("ARG_MAX", [x, n.ints(3)], [1, 11, 10], "ArgMax", dtype=np.int32, outputType=2),
    ]


@network()
def dilation_by_batches(n):
    x, block = image(n), n.ints([2, 2])
    y = n.move(
        "SPACE_TO_BATCH_ND", [x, block, n.ints([[2, 3], [2, 2]])], [4, 8, 7, 6], "SpaceToBatchND"
    )
    y = n.conv(y, 6, padding=VALID, depthwise=True)
    return [
        n.move(
            "BATCH_TO_SPACE_ND",
            [y, block, n.ints([[0, 1], [0, 0]])],
            [1, 11, 10, 6],
            "BatchToSpaceND",
        )
    ]


@network(UINT8)
def concatenation_of_unlike_scales(n):
    x = image(n)
    return [n.op("CONCATENATION", [x, n.conv(x, 3)], [1, 11, 10, 9], "Concatenation", axis=3)]


@network(INT8)
def float_and_unsigned_ends(n):
    real = n.input(1, 11, 10, 6, dtype=np.float32)
    pixels = n.input(1, 11, 10, 6, dtype=np.uint8, grid=(1 / 128, 127))
    x = n.op("QUANTIZE", [real])
    y = n.op("ADD", [x, n.op("QUANTIZE", [pixels], grid=(1 / 100, 3))], None, "Add")
    return [
        n.op("DEQUANTIZE", [y], dtype=np.float32),
        n.op("QUANTIZE", [y], grid=(0.05, 100), dtype=np.uint8),
    ]


@network(FLOAT)
def only_in_floats(n):
    x = image(n)
    half = n.const((n.numbers([8, 3, 3, 6]) / 7).astype(np.float16))
    operands = [x, n.op("DEQUANTIZE", [half]), n.const(n.numbers([8]))]
    y = n.op("CONV_2D", operands, [1, 11, 10, 8], "Conv2D", strideH=1, strideW=1)
    size = n.op("ADD", [n.op("SQUARE", [y]), n.const(np.float32([0.5]))], None, "Add")
    rows = n.move("RESHAPE", [y, n.ints([2, 55, 8])], [2, 55, 8])
    return [
        *(n.op(name, [y]) for name in ("ABS", "NEG", "EXP", "ELU", "SIN", "RELU_0_TO_1")),
        *(n.op(name, [size]) for name in ("LOG", "SQRT", "RSQRT")),
        *(n.op(name, [y, size]) for name in ("DIV", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE")),
        n.op("GELU", [y], None, "Gelu", approximate=True),
        n.op("PRELU", [y, n.const(n.numbers([1, 1, 8]))]),
        n.op("L2_NORMALIZATION", [y], None, "L2Norm"),
        n.op("SUM", [y, n.ints([1, 3])], [1, 10], "Reducer"),
        n.op("REDUCE_MAX", [y, n.ints([3])], [1, 11, 10, 1], "Reducer", keepDims=True),
        n.op("BATCH_MATMUL", [rows, rows], [2, 55, 55], "BatchMatMul", adjY=True),
        n.op("GATHER", [y, n.ints([3, 0])], [1, 11, 2, 8], "Gather", axis=2),
        n.op("TILE", [rows, n.ints([1, 2, 3])], [2, 110, 24]),
        n.op(
            "MIRROR_PAD", [y, n.ints([[0, 0], [2, 1], [1, 1], [0, 0]])], [1, 14, 12, 8], "MirrorPad"
        ),
        n.op(
            "RESHAPE",
            [y, n.op("SHAPE", [rows], [3], "Shape", dtype=np.int32, outType=2)],
            [2, 55, 8],
        ),
        n.conv(y, 6, groups=2),
    ]


@network()
def residual_classifier(n):
    """The shape of MLPerf Tiny's image classifier."""
    x = n.conv(n.input(1, 16, 16, 3), 16, act=RELU)
    for channels, stride in [(16, 1), (32, 2)]:
        y = n.conv(n.conv(x, channels, stride=(stride, stride), act=RELU), channels)
        x = x if stride == 1 else n.conv(x, channels, (1, 1), (stride, stride))
        x = n.op("ADD", [x, y], None, "Add", fusedActivationFunction=RELU)
    return [n.softmax(n.dense(n.pool("AVERAGE_POOL_2D", x, (8, 8), (8, 8), VALID), 10))]
