"""Single layers on constants at the edges of their operators, where runtimes may part ways."""

import itertools

import numpy as np

NAN, INF = np.nan, np.inf
FLOATS = np.float32([0, -0.0, 0.5, -0.5, 1.5, 2.5, -3, 90, -90, 1e4, 1e-40])
ODD_FLOATS = [FLOATS, np.float32([1, NAN, -2]), np.float32([INF, 1, -INF])]
UNARY = """Abs Neg Sign Floor Ceil Round Sqrt Reciprocal Exp Log Erf Atan Asin Sinh Asinh Acosh Relu
Sigmoid Tanh Softplus Softsign Elu Selu Celu LeakyRelu HardSigmoid HardSwish Mish Softmax LogSoftmax
ArgMax ArgMin"""
REDUCTIONS = "Sum Mean Max Min Prod L1 L2 SumSquare LogSum LogSumExp"


def ints(*values):
    return np.int64(values)


def elementwise():
    for op, x in itertools.product(UNARY.split(), ODD_FLOATS):
        yield op, [x], {}
    for op, x in itertools.product(["Max", "Min", "Pow", "Div", "PRelu", "Less"], ODD_FLOATS):
        yield op, [x, x[::-1]], {}
        yield op, [x, np.roll(x, 1)], {}
    for dtype in (np.int32, np.int64):
        lowest = np.iinfo(dtype).min
        a, b = dtype([7, -7, 7, -7, lowest, 0]), dtype([2, 2, -2, -2, 3, -1])
        yield from (("Div", [a, b], {}), ("Mod", [a, b], {}), ("Mod", [a, b], {"fmod": 1}))
        yield from (("Abs", [a], {}), ("Neg", [a], {}), ("Mul", [a, a], {}))
        yield "Pow", [dtype([2, -2, 1, -1, 3]), dtype([-1, -3, -2, -3, 2])], {}
        yield "Pow", [dtype([2, 3, 10]), dtype([40, 21, 10])], {}
        yield "Pow", [dtype([2, 9, 10]), np.float32([0.5, 0.5, 2])], {}
        yield "Mod", [dtype([np.iinfo(dtype).max, 5]), dtype([10, 3])], {"fmod": 1}
    for x in ODD_FLOATS:
        yield "Mod", [x, np.float32(-2)], {"fmod": 1}
        for low, high in ((1, -1), (NAN, 1), (-1, 1)):
            yield "Clip", [x, np.float32(low), np.float32(high)], {}
        yield "Clip", [x], {}


def casts():
    sources = [*ODD_FLOATS, np.float64([1e300, 1 + 2**-11 + 2**-30]), np.float32([65519, 65520])]
    sources += [ints(300, -1, 2**40 + 1, 2**24 + 1), np.float32([-0.9, 0.9, 127.9])]
    for x, to in itertools.product(sources, (1, 2, 3, 6, 9, 10, 12)):
        yield "Cast", [x], {"to": to}


def reductions():
    sources = [*ODD_FLOATS, np.int32([-7, 2, 1]), np.float32([]), np.int32([]), ints()]
    sources += [np.float32([-INF, -INF]), np.float16([2048] + [1] * 63)]
    for name, x in itertools.product(REDUCTIONS.split(), sources):
        yield f"Reduce{name}", [x, ints(0)], {}
    for name in REDUCTIONS.split():
        yield f"Reduce{name}", [np.float32([2, -3]), ints()], {"noop_with_empty_axes": 1}


def resizes():
    image = np.random.default_rng(0).standard_normal((1, 1, 5, 4), np.float32)
    coordinates = "half_pixel pytorch_half_pixel asymmetric align_corners half_pixel_symmetric"
    for mode, where in itertools.product(("nearest", "linear", "cubic"), coordinates.split()):
        attrs = {"mode": mode, "coordinate_transformation_mode": where}
        for scales in ((1.1, 1.1), (1.1, 2), (0.3, 0.3), (1.5, 0.6), (2, 3), (0.6, 1)):
            yield "Resize", [image, None, np.float32([1, 1, *scales])], attrs
        for sizes in ((1, 1), (7, 6), (3, 2), (15, 10)):
            yield "Resize", [image, None, None, ints(1, 1, *sizes)], attrs
    for mode in ("linear", "cubic"):
        yield "Resize", [np.uint8(image * 20 + 99), None, np.float32([1, 1, 2, 2])], {"mode": mode}
    for where, rounding in itertools.product(
        coordinates.split(), ("floor", "ceil", "round_prefer_ceil")
    ):
        attrs = {"nearest_mode": rounding, "coordinate_transformation_mode": where}
        for sizes in ((1, 1), (7, 6), (3, 2), (15, 10), (35, 14)):
            yield "Resize", [image, None, None, ints(1, 1, *sizes)], attrs


def windows():
    image = np.random.default_rng(1).standard_normal((1, 1, 5, 6), np.float32)
    for pads, stride, ceil in itertools.product(
        ([0] * 4, [1] * 4, [0, 1, 2, 0]), (1, 2, 4), (0, 1)
    ):
        attrs = {"kernel_shape": [3, 3], "pads": pads, "strides": [stride] * 2, "ceil_mode": ceil}
        yield "MaxPool", [image], attrs
        for counted in (0, 1):
            yield "AveragePool", [image], attrs | {"count_include_pad": counted}
    for padding, kernel in itertools.product(("SAME_UPPER", "SAME_LOWER"), (1, 2)):
        attrs = {"auto_pad": padding, "strides": [4, 3]}
        yield "Conv", [image, image[..., :kernel, :kernel]], attrs
        yield "ConvTranspose", [image, image[..., :kernel, :kernel]], attrs
        yield "MaxPool", [image], attrs | {"kernel_shape": [kernel] * 2}
    for size in ([11, 13], [10, 12], [12, 14]):
        yield (
            "ConvTranspose",
            [image, image[..., :3, :3]],
            {"strides": [2, 2], "output_shape": size},
        )
    for value in (NAN, -INF):
        yield "MaxPool", [np.where(image > -1, value, image)], {"kernel_shape": [2, 2]}
        yield "GlobalMaxPool", [np.where(image > 0, value, image)], {}


def movements():
    row = np.float32([1, 2, 3, 4])
    for mode in ("constant", "edge", "reflect", "wrap"):
        for pads in ((2, 1), (-1, 2), (-2, 3), (5, 6), (3, -3)):
            yield "Pad", [row, ints(*pads)], {"mode": mode}
    for start, end, step in ((-9, -9, -1), (-9, -1, -1), (9, -9, -2), (3, 2**40, -1)):
        yield "Slice", [row, ints(start), ints(end), ints(0), ints(step)], {}
    for bounds in ((0, 1, 0.1), (0, 0.3, 0.1), (1, 0, 1), (2**24, 2**24 + 8, 1)):
        yield "Range", list(np.float32(bounds)), {}
    yield "Squeeze", [row.reshape(1, 4), ints()], {}
    for scale in ("alpha", "beta"):
        yield "Gemm", [np.float32([[INF]]), np.float32([[1]]), np.float32([2])], {scale: 0.0}
        yield "Gemm", [np.float32([[3]]), np.float32([[1]]), np.float32([NAN])], {scale: 0.0}


LAYERS = [*elementwise(), *casts(), *reductions(), *resizes(), *windows(), *movements()]
