"""Folding Pad."""

import numpy as np

from cases.suite import case
from net import Net


@case({"Pad": 0})
def pad_into_conv(n: Net) -> None:
    """An uneven zero Pad joins the padding of both its readers, one of which has no attributes."""
    y = n.op("Pad", n.input(1, 3, 6, 5), n.ints(0, 0, 1, 0, 0, 0, 2, 3))
    n.output(n.conv(y, (4, 3, 3, 3), strides=[2, 1]), n.op("Conv", y, n.random(2, 3, 2, 2)))


@case(layers=["Pad", "Conv2D"] * 3)
def pad_not_zero_fill(n: Net) -> None:
    """A Pad that fills with another value, reflects or crops is not Conv padding."""
    x = n.input(1, 3, 6, 5)
    border = n.ints(0, 0, 1, 1, 0, 0, 1, 1)
    for y in (
        n.op("Pad", x, border, n.const(0.8)),
        n.op("Pad", x, border, mode="reflect"),
        n.op("Pad", x, n.ints(0, 0, -1, 1, 0, 0, 1, -1)),
    ):
        n.output(n.conv(y, (2, 3, 3, 3), pads=[0, 0, 0, 0]))


@case({"Pad": 0}, layers=["Conv2D", "Conv2D"])
def pad_before_auto_pad(n: Net) -> None:
    """A Conv with auto_pad cannot simply be handed explicit pads as well."""
    y = n.op("Pad", n.input(1, 3, 6, 5), n.ints(0, 0, 1, 1, 0, 0, 1, 1))
    y = n.conv(y, (4, 3, 3, 3), auto_pad="SAME_UPPER", strides=[2, 2])
    y = n.op("Pad", y, n.ints(0, 0, 0, 1, 0, 0, 2, 1))
    n.output(n.conv(y, (2, 4, 3, 3), auto_pad="VALID"))


@case(layers=["Pad", "MaxPool", "Pad", "AveragePool"])
def pad_before_pool(n: Net) -> None:
    """Explicit zeros take part in a maximum or an average, while a pool's own padding does not."""
    x = n.input(1, 6, 6, 6)
    y = n.op("Pad", x, n.ints(0, 0, 1, 1, 0, 0, 1, 1))
    n.output(n.op("MaxPool", y, kernel_shape=[2, 2], strides=[2, 2]))
    y = n.op("Pad", x, n.ints(0, 0, 1, 0, 0, 0, 1, 0))
    n.output(n.op("AveragePool", y, kernel_shape=[3, 3], pads=[1, 1, 1, 1]))


BORDER = (0, 0, 1, 1, 0, 0, 1, 1)


@case(flags="--fold-pad", layers=["Relu", "MaxPool", "MaxPool", "AveragePool"])
def pad_into_pools(n: Net) -> None:
    """Zeros are as good as a MaxPool's own padding after a Relu, and so is minus infinity."""
    x, window = n.input(1, 3, 6, 5), {"kernel_shape": [3, 3], "strides": [2, 2]}
    n.output(
        n.op("MaxPool", n.op("Pad", n.op("Relu", x), n.ints(*BORDER)), **window),
        n.op("MaxPool", n.op("Pad", x, n.ints(*BORDER), n.const(-np.inf)), **window),
        n.op("AveragePool", n.op("Pad", x, n.ints(*BORDER)), **window),
    )


@case(flags="--fold-pad", layers=["Conv2D"], opset=9)
def pad_with_attributes(n: Net) -> None:
    n.output(n.conv(n.op("Pad", n.input(1, 3, 6, 5), pads=BORDER), (4, 3, 3, 3)))


@case(flags="--fold-pad", layers=["Conv2D"], opset=18)
def pad_with_axes(n: Net) -> None:
    y = n.op("Pad", n.input(1, 3, 6, 5), n.ints(2, 0, 0, 1), "", n.ints(-1, 2))
    n.output(n.conv(y, (4, 3, 3, 3)))
