"""Recognizing and fusing activations."""

import numpy as np

from cases.suite import NO_BN, SWISH_OPSET, case
from net import Net


@case({"Sigmoid": 0, "Mul": 0}, opset=SWISH_OPSET)
def swish_either_order(n: Net) -> None:
    """Both x * Sigmoid(x) and Sigmoid(x) * x become Swish where the opset has it."""
    a = n.conv(n.input(1, 3, 6, 5), (4, 3, 3, 3), bias=True)
    b = n.conv(n.op("Mul", a, n.op("Sigmoid", a)), (4, 4, 1, 1), bias=True)
    n.output(n.op("Mul", n.op("Sigmoid", b), b))


@case(layers=["Split", "Conv2D"] + ["Sigmoid", "Mul"] * 2, opset=SWISH_OPSET)
def swish_lookalikes(n: Net) -> None:
    """One half of a Split gating the other is no Swish, and an exposed Sigmoid must survive."""
    value, gate = n.multi("Split", 2, n.input(1, 6, 5, 4), axis=1, num_outputs=2)
    y = n.conv(n.op("Mul", value, n.op("Sigmoid", gate)), (4, 3, 1, 1))
    exposed = n.op("Sigmoid", y)
    n.output(n.op("Mul", y, exposed), exposed)


@case(NO_BN)
def conv_activations(n: Net) -> None:
    """Activations keep their parameters and omitted bounds, and Swish stays valid in opset 17."""
    x = n.input(1, 3, 6, 5)
    a, b, c, d, e = (n.conv_bn(x, (4, 3, 1, 1)) for _ in range(5))
    n.output(
        n.op("LeakyRelu", a, alpha=0.3),
        n.op("HardSigmoid", b, alpha=0.4, beta=0.3),
        n.op("Clip", c, "", n.const(0.5)),
        n.op("Clip", n.op("Relu", d), n.const(-0.5)),
        n.op("Mul", e, n.op("Sigmoid", e)),
    )


def wide(n: Net) -> str:
    """Values that reach the bends at -3, 3 and 6."""
    return n.op("Sinh", n.input(2, 3, 9, 8))


@case(
    flags="--fuse-act", layers=["Conv2D+leaky_relu", "ConvTranspose+relu6", "Flatten", "Dense+tanh"]
)
def fuse_into_each_kind_of_layer(n: Net) -> None:
    y = n.op("LeakyRelu", n.conv(n.input(1, 3, 4, 4), (4, 3, 3, 3)), alpha=0.3)
    y = n.op("Clip", n.op("ConvTranspose", y, n.random(4, 2, 2, 2)), n.const(0), n.const(6))
    n.output(n.op("Tanh", n.op("Gemm", n.op("Flatten", y), n.random(3, 50), transB=1)))


@case(flags="--fuse-act", opset=9, layers=["Conv2D+clip"])
def clip_with_attributes(n: Net) -> None:
    n.output(n.op("Clip", n.conv(n.input(1, 3, 4, 4), (4, 3, 3, 3)), min=-0.3, max=0.4))


@case(
    flags="--fuse-act",
    opset=20,
    layers=[
        f"Conv2D+{name}"
        for name in (
            "elu",
            "selu",
            "celu",
            "softplus",
            "softsign",
            "mish",
            "hard_swish",
            "gelu",
            "gelu_tanh",
        )
    ],
)
def fuse_the_rarer_activations(n: Net) -> None:
    x = n.input(1, 3, 4, 4)
    plain = [(op, {}) for op in ("Softplus", "Softsign", "Mish", "HardSwish", "Gelu")]
    tuned = [("Elu", {"alpha": 0.7}), ("Selu", {"gamma": 1.3}), ("Celu", {"alpha": 2.0})]
    for op, attrs in [*tuned, *plain, ("Gelu", {"approximate": "tanh"})]:
        n.output(n.op(op, n.conv(x, (4, 3, 1, 1), bias=True), **attrs))


@case(flags="--fuse-swish", opset=13, layers=["Conv2D+swish", "Swish"])
def swish_fused_and_alone(n: Net) -> None:
    y = n.conv(n.input(1, 3, 6, 5), (4, 3, 3, 3))
    y = n.op("Mul", y, n.op("Sigmoid", y))
    n.output(n.op("Mul", n.op("Sigmoid", n.op("Mul", n.const(1.702), y)), y))


def relu6_of_x_plus_3(n: Net, x: str) -> str:
    return n.op("Clip", n.add(x, n.const(3)), n.const(0), n.const(6))


@case(flags="--recognize", layers=["Sinh", "HardSwish", "HardSwish", "HardSwish", "HardSwish"])
def hard_swish_spellings(n: Net) -> None:
    x, six = wide(n), n.const(6)
    relu6 = n.op("Min", six, n.op("Relu", n.add(n.const(3), x)))
    n.output(
        n.op("Div", n.op("Mul", x, relu6_of_x_plus_3(n, x)), six),
        n.op("Mul", n.op("Mul", relu6_of_x_plus_3(n, x), n.const(0.166667)), x),
        n.op("Mul", n.op("Div", x, six), relu6),
        n.op("Mul", x, n.op("HardSigmoid", x, alpha=1 / 6)),
    )


@case({"Clip": 0, "Div": 0, "Add": 0}, opset=11, layers=["Conv2D+hard_swish"])
def hard_swish_before_its_opset(n: Net) -> None:
    y = n.conv(n.op("Mul", n.input(1, 3, 6, 5), n.const(4)), (4, 3, 3, 3))
    n.output(n.op("Div", n.op("Mul", y, relu6_of_x_plus_3(n, y)), n.const(6)))


@case(flags="--recognize", layers=["Sinh", "HardSigmoid", "HardSigmoid", "Clip", "Relu"])
def hard_sigmoid_and_relu6_spellings(n: Net) -> None:
    x = wide(n)
    line = n.add(n.op("Mul", x, n.const(0.2)), n.const(0.5))
    n.output(
        n.op("Div", relu6_of_x_plus_3(n, x), n.const(6)),
        n.op("Max", n.op("Min", line, n.const(1)), n.const(0)),
        n.op("Min", n.op("Relu", x), n.const(6)),
        n.op("Relu", n.op("Relu", x)),
    )


def gelus_and_mish(n: Net) -> None:
    x, half, one = wide(n), n.const(0.5), n.const(1)
    erf = n.add(n.op("Erf", n.op("Div", x, n.const(2**0.5))), one)
    cubes = n.op("Pow", x, n.const(3)), n.op("Mul", x, n.op("Mul", x, x))
    n.output(n.op("Mul", n.op("Mul", x, erf), half))
    for cube in cubes:
        inner = n.op("Mul", n.const(0.7978845608), n.add(x, n.op("Mul", cube, n.const(0.044715))))
        n.output(n.op("Mul", n.op("Mul", half, x), n.add(one, n.op("Tanh", inner))))
    n.output(n.op("Mul", n.op("Tanh", n.op("Softplus", x)), x))


@case(
    {"Erf": 0, "Mul": 0},
    flags="--recognize",
    opset=20,
    layers=["Sinh", "Gelu", "Gelu", "Gelu", "Mish"],
)
def gelu_and_mish_spellings(n: Net) -> None:
    gelus_and_mish(n)


@case(flags="--recognize", opset=13, layers=["Sinh", "Gelu", "Gelu", "Gelu", "Mish"])
def gelu_and_mish_before_their_opsets(n: Net) -> None:
    gelus_and_mish(n)


@case(layers=["Sinh", "Erf"] + ["Add"] * 3 + ["Clip"] * 4 + ["Mul"] * 5 + ["Div"] * 6, opset=20)
def activation_near_misses(n: Net) -> None:
    """Another offset, divisor, bound or rank is another function."""
    x = wide(n)
    for offset, bound, divisor in (2, 6, 6), (3, 5, 6), (3, 6, 5), (3, 6, 6.01):
        gate = n.op("Clip", n.add(x, n.const(offset)), n.const(0), n.const(bound))
        n.output(n.op("Div", n.op("Mul", x, gate), n.const(divisor)))
    n.output(n.op("Div", relu6_of_x_plus_3(n, x), n.const(np.full((1,) * 5, 6))))
    erf = n.add(n.op("Erf", n.op("Div", x, n.const(1.5))), n.const(1))
    n.output(n.op("Mul", n.op("Mul", x, erf), n.const(0.5)))
    n.output(n.op("Clip", n.op("Clip", x, n.const(0), n.const(1)), n.const(2), n.const(3)))


@case(
    flags="--recognize",
    layers=["GlobalAveragePool"] * 3 + ["GlobalMaxPool", "ReduceMean", "ReduceSum"],
)
def global_pooling(n: Net) -> None:
    x = n.input(2, 3, 5, 4)
    rows = n.op("ReduceSum", x, n.ints(1), keepdims=0)
    n.output(
        n.op("ReduceMean", x, axes=[-1, -2]),
        n.op("ReduceMean", n.op("ReduceMean", x, axes=[2]), axes=[3]),
        n.op("AveragePool", x, kernel_shape=[5, 4]),
        n.op("ReduceMax", x, axes=[2, 3]),
        n.op("ReduceMean", x, axes=[1, 2]),
        n.op("ReduceSum", rows, n.ints(1), keepdims=0),
    )
