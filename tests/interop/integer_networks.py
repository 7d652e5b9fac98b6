"""Small float networks that reach every integer layer, and how the tests quantize them."""

import json
from pathlib import Path

import numpy as np

from judge import load_json, opt, run_on, session, snr_db
from net import Net
from networks import save


def swish(n, x):
    return n.op("Mul", x, n.op("Sigmoid", x))


def residual(n, x):
    y = n.op("Relu", n.conv_bn(x, (8, 3, 3, 3)))
    z = n.op("Clip", n.conv(y, (8, 1, 3, 3), group=8), n.const(0), n.const(6))
    y = n.op("Relu", n.add(y, n.conv(z, (8, 8, 1, 1), bias=True)))
    y = n.op("Flatten", n.op("GlobalAveragePool", n.op("MaxPool", y, kernel_shape=[2, 2])))
    return n.op("Gemm", y, n.random(5, 8), n.random(5), transB=1)


def excitation(n, x):
    y = swish(n, n.conv(x, (8, 3, 3, 3), strides=[2, 1]))
    gate = n.op("Relu", n.conv(n.op("ReduceMean", y, axes=[2, 3]), (4, 8, 1, 1), bias=True))
    y = n.op("Mul", y, n.op("HardSigmoid", n.conv(gate, (8, 4, 1, 1))))
    return n.conv(y, (4, 4, 3, 2), group=2, dilations=[2, 1])


def pyramid(n, x):
    fine = n.op("LeakyRelu", n.conv(x, (4, 3, 3, 3)))
    loud = n.conv(fine, (4, 4, 1, 1), n.const(n.rng.normal(0, 3, (4, 4, 1, 1))), strides=[2, 2])
    up = n.op("Resize", loud, "", n.const([1, 1, 2, 2]))
    y = n.op("Pad", n.op("Concat", fine, up, axis=1), n.ints(0, 0, 1, 0, 0, 0, 0, 1), n.const(0.5))
    a, b = n.multi("Split", 2, y, n.ints(4, 4), axis=1)
    return n.conv(n.op("Sub", a, b), (3, 4, 1, 1))


def pools(n, x):
    y = n.conv(x, (4, 3, 1, 1), bias=True)
    y = n.op("AveragePool", y, kernel_shape=[3, 3], pads=[1, 1, 1, 1])
    y = n.op("AveragePool", y, kernel_shape=[3, 2], strides=[2, 2], ceil_mode=1)
    return n.conv(n.op("AveragePool", y, kernel_shape=[2, 2]), (4, 4, 1, 1))


def preactivation(n, x):
    y = n.conv(x, (6, 3, 3, 3))
    z = n.conv(n.op("Relu", n.bn(y, 6)), (6, 6, 1, 1))
    y = n.op("PRelu", n.op("Sum", y, z, n.random(6, 8, 8)), n.random(6, 1, 1))
    return n.conv(n.op("Tanh", n.op("Mul", n.op("Abs", y), n.const(0.3))), (2, 6, 1, 1))


def transposed(n, x):
    y = n.op("Relu", n.op("ConvTranspose", x, n.random(3, 4, 2, 2), n.random(4), strides=[2, 2]))
    return n.op("ConvTranspose", y, n.random(4, 3, 3, 3), group=2, pads=[1, 0, 0, 1])


def sequence(n, x):
    y = n.op("Relu", n.conv(n.op("Reshape", x, n.ints(0, 3, -1)), (6, 3, 5), strides=[2]))
    y = n.add(n.op("MatMul", n.op("Transpose", y, perm=[0, 2, 1]), n.random(6, 7)), n.random(7))
    return n.op("MatMul", n.op("Elu", y), n.random(7, 2))


def volume(n, x):
    y = n.op("Relu", n.conv(n.op("Unsqueeze", x, n.ints(1)), (4, 1, 3, 3, 3)))
    return n.conv(n.op("GlobalAveragePool", y), (3, 4, 1, 1, 1))


# With the integer layers that each must become.
NETWORKS = {
    residual: {"Conv": 3, "Add": 1, "MaxPool": 1, "Mean": 1, "Flatten": 1, "Dense": 1},
    excitation: {"Conv": 4, "Table": 2, "Mean": 1, "Mul": 1},
    pyramid: {"Conv": 3, "Table": 1, "Resize": 1, "Concat": 1, "Pad": 1, "Split": 1, "Add": 1},
    pools: {"Conv": 2, "AveragePool": 3},
    preactivation: {"Conv": 5, "Add": 3, "Table": 1},
    transposed: {"ConvTranspose": 2},
    sequence: {"Reshape": 1, "Conv": 1, "Transpose": 1, "Dense": 2, "Table": 1},
    volume: {"Unsqueeze": 1, "Conv3D": 2, "Mean3D": 1},
}


def images(count, seed=0):
    rng = np.random.default_rng(seed)
    noise, tint = rng.standard_normal((count, 3, 8, 8)), rng.standard_normal((count, 3, 1, 1))
    return (noise + tint).astype(np.float32)


def build(network, batch="n", **options):
    n = Net(network.__name__, **options)
    return save(n, network(n, n.input(batch, 3, 8, 8)))


def arithmetic_flags(arithmetic):
    if isinstance(arithmetic, dict):
        Path("arithmetic.json").write_text(json.dumps(arithmetic))
    name = "arithmetic.json" if isinstance(arithmetic, dict) else arithmetic
    return ["--arithmetic", name] if name else []


def quantize(*flags, arithmetic=None, source="in.onnx", output="out.json", count=64, **options):
    """Returns what it printed."""
    np.save("calibration.npy", images(count))
    flags = [
        "--quantize",
        "--calibration",
        "calibration.npy",
        *arithmetic_flags(arithmetic),
        *flags,
    ]
    return opt("-O", source, *flags, "-o", output, "--report", "report.json", **options)


def reported(key):
    return load_json("report.json")["quantization"][key]


def result_of(model, x):
    return next(iter(run_on(model, {"x": x}).values()))


def quality(model="out.json", source="in.onnx"):
    """In dB against ONNX Runtime on the source, for images that it has not seen."""
    x = images(32, seed=1)
    return snr_db(result_of(model, x), session(source).run(None, {"x": x})[0])
