"""Merging parallel branches and chains of convolutions."""

import itertools

from cases.suite import NO_BN, ONE_CONV, case
from net import Net


def repvgg_branches(n: Net, x: str, channels: int, group: int = 1) -> list[str]:
    """Return the 3x3, 1x1 and identity branches of a RepVGG block."""
    convs = [n.conv_bn(x, (channels, channels // group, k, k), group=group) for k in (3, 1)]
    return [*convs, n.bn(x, channels)]


@case(ONE_CONV)
def repvgg_block(n: Net) -> None:
    """The 3x3, 1x1 and identity branches of a RepVGG block merge into one Conv."""
    n.output(n.op("Relu", n.add(*repvgg_branches(n, n.input(2, 4, 7, 6), 4))))


@case(ONE_CONV)
def repvgg_stride2(n: Net) -> None:
    """A downsampling block has two strided branches and no identity."""
    x = n.input(1, 3, 7, 8)
    n.output(n.add(*(n.conv_bn(x, (6, 3, k, k), strides=[2, 2]) for k in (3, 1))))


@case(ONE_CONV)
def repvgg_groups(n: Net) -> None:
    """In a grouped block the identity kernel indexes channels within their group."""
    n.output(n.add(*repvgg_branches(n, n.input(1, 6, 7, 6), 6, group=2)))


@case(ONE_CONV)
def repvgg_depthwise(n: Net) -> None:
    """A depthwise block merges into one depthwise Conv."""
    n.output(n.add(*repvgg_branches(n, n.input(1, 5, 7, 6), 5, group=5)))


@case(ONE_CONV)
def repvgg_dilated(n: Net) -> None:
    """A dilated 3x3 branch absorbs the undilated 1x1 and identity branches at its centre."""
    x = n.input(1, 4, 9, 8)
    wide = n.conv_bn(x, (4, 4, 3, 3), dilations=[2, 2])
    n.output(n.add(wide, n.conv_bn(x, (4, 4, 1, 1)), n.bn(x, 4)))


@case(ONE_CONV)
def repvgg_bare_skip(n: Net) -> None:
    """The identity branch may be the block's input itself, with no BatchNormalization."""
    x = n.input(1, 4, 7, 6)
    n.output(n.add(n.conv_bn(x, (4, 4, 3, 3)), n.conv(x, (4, 4, 1, 1), bias=True), x))


@case({**ONE_CONV, "Conv": 6})
def repvgg_operand_order(n: Net) -> None:
    """Six blocks in a row add their three branches in every order, nested on either side."""
    y = n.input(1, 2, 7, 6)
    for index, order in enumerate(itertools.permutations(range(3))):
        branches = repvgg_branches(n, y, 2)
        a, b, c = (branches[i] for i in order)
        y = n.op("Tanh", n.add(a, n.add(b, c)) if index % 2 else n.add(a, b, c))
    n.output(y)


@case(ONE_CONV)
def repvgg_sum(n: Net) -> None:
    """The branches may meet in one three-input Sum."""
    n.output(n.op("Sum", *repvgg_branches(n, n.input(1, 4, 7, 6), 4)))


@case(ONE_CONV)
def repvgg_asymmetric(n: Net) -> None:
    """A 1x3 and a 3x1 branch land on the middle row and column of the 3x3 kernel."""
    x = n.input(1, 3, 7, 6)
    n.output(n.add(*(n.conv_bn(x, (4, 3, h, w)) for h, w in ((1, 3), (3, 1), (3, 3)))))


@case({**ONE_CONV, "Conv": 2})
def mobileone_block(n: Net) -> None:
    """The depthwise and pointwise halves of MobileOne each merge several like-sized branches."""
    x = n.input(1, 4, 7, 6)
    depthwise = [n.conv_bn(x, (4, 1, k, k), group=4) for k in (1, 3, 3, 3)]
    y = n.op("Relu", n.add(n.bn(x, 4), *depthwise))
    pointwise = [n.conv_bn(y, (4, 4, 1, 1)) for _ in range(3)]
    n.output(n.op("Relu", n.add(n.bn(y, 4), *pointwise)))


@case(NO_BN)
def repvgg_off_centre(n: Net) -> None:
    """With one-sided padding the 1x1 branch lines up with a corner of the 3x3, not its centre."""
    x = n.input(1, 3, 8, 6)
    wide = n.conv_bn(x, (4, 3, 3, 3), strides=[2, 2], pads=[0, 0, 1, 1])
    n.output(n.add(wide, n.conv_bn(x, (4, 3, 1, 1), strides=[2, 2])))


@case({"Conv": 6})
def repvgg_lookalikes(n: Net) -> None:
    """An exposed branch keeps its value; one with an activation or another input stays apart."""
    x = n.input(1, 4, 7, 6)
    wide, point, skip = repvgg_branches(n, x, 4)
    y = n.add(wide, point, skip)
    y = n.add(n.op("Relu", n.conv_bn(y, (4, 4, 3, 3))), n.conv_bn(y, (4, 4, 1, 1)))
    n.output(point, n.add(n.conv_bn(y, (4, 4, 3, 3)), n.conv_bn(x, (4, 4, 1, 1))))


ALONE = {"flags": "--repvgg", "layers": ["Conv2D"]}


@case(**ALONE)
def repvgg_alone_absorbs_batch_norms(n: Net) -> None:
    x = n.input(2, 6, 7, 6)
    wide, point, skip = repvgg_branches(n, n.op("Identity", x), 6, group=3)
    n.output(n.add(n.op("Identity", n.add(skip, point)), wide, x))


@case(**ALONE)
def repvgg_mixed_groups_and_signs(n: Net) -> None:
    x = n.input(1, 12, 5, 6)
    wide, point = n.conv(x, (12, 6, 3, 3), group=2), n.conv_bn(x, (12, 2, 1, 1), group=6)
    n.output(n.op("Sub", wide, n.op("Sub", point, n.op("Mul", x, n.random(12, 1, 1)))))


@case(**ALONE, shapes=[{"x": [1, 3, 7, 8]}, {"x": [2, 3, 6, 5]}])
def repvgg_dynamic_size(n: Net) -> None:
    x = n.input("n", 3, "h", "w")
    n.output(n.add(*(n.conv_bn(x, (4, 3, k, k), strides=[2, 2]) for k in (3, 1))))


@case(**ALONE)
def repvgg_same_padding(n: Net) -> None:
    """Keras pads the bottom and right, so the 1x1 lands off the centre."""
    x, same = n.input(1, 3, 8, 7), {"auto_pad": "SAME_UPPER", "strides": [2, 2]}
    n.output(n.add(*(n.conv_bn(x, (4, 3, k, k), **same) for k in (3, 1))))


@case(**ALONE)
def diverse_branch_block(n: Net) -> None:
    """The 1x1 of each chain carries the padding, which makes the borders exact."""
    x, none = n.input(1, 4, 7, 6), [0, 0, 0, 0]
    chain = n.conv_bn(n.conv_bn(x, (6, 2, 1, 1), group=2, pads=[1] * 4), (4, 6, 3, 3), pads=none)
    pooled = n.op("AveragePool", n.conv_bn(x, (4, 4, 1, 1), pads=[1] * 4), kernel_shape=[3, 3])
    n.output(n.add(n.conv_bn(x, (4, 4, 3, 3)), n.conv_bn(x, (4, 4, 1, 1)), chain, n.bn(pooled, 4)))


@case(**ALONE)
def dilated_large_kernel_block(n: Net) -> None:
    x = n.input(1, 3, 12, 11)
    sizes = (9, 1), (5, 2), (3, 3), (3, 1)
    n.output(n.add(*(n.conv_bn(x, (3, 1, k, k), group=3, dilations=[d, d]) for k, d in sizes)))


@case(**ALONE)
def pool_minus_identity(n: Net) -> None:
    x = n.input(1, 3, 6, 5)
    pooled = n.op("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1)
    n.output(n.op("Sub", pooled, x))


@case(**ALONE)
def explicit_pad_in_branch(n: Net) -> None:
    x = n.input(1, 3, 6, 5)
    padded = n.op("Pad", x, n.ints(0, 0, 2, 0, 0, 0, 0, 2))
    n.output(n.add(n.conv(padded, (3, 3, 3, 3), bias=True, pads=[0] * 4), n.bn(x, 3)))


@case(flags="--repvgg", layers=["Conv"])
def repvgg_1d(n: Net) -> None:
    x = n.input(2, 4, 9)
    n.output(n.add(n.conv_bn(x, (4, 4, 5)), n.conv_bn(x, (4, 4, 1)), n.bn(x, 4)))


@case(flags="--repvgg", layers=["Conv2D", "Conv2D", "Add", "Add"])
def two_blocks_and_a_stranger_in_one_sum(n: Net) -> None:
    a, b, c = (n.input(1, 2, 5, 4, name=name) for name in "abc")
    terms = [*repvgg_branches(n, a, 2), c, *repvgg_branches(n, b, 2)]
    n.output(n.add(*(terms[i] for i in (0, 4, 3, 1, 5, 6, 2))))


@case(layers=["Conv2D+relu"])
def repvit_block(n: Net) -> None:
    x = n.input(1, 4, 7, 6)
    branches = n.conv_bn(x, (4, 1, 3, 3), group=4), n.conv(x, (4, 1, 1, 1), group=4, bias=True), x
    n.output(n.op("Relu", n.bn(n.add(*branches), 4)))


@case(flags="--merge-convs", layers=["Conv2D"])
def expanding_1x1_then_3x3(n: Net) -> None:
    n.output(n.conv(n.conv(n.input(1, 3, 7, 6), (8, 3, 1, 1)), (4, 8, 3, 3), strides=[2, 2]))


@case(flags="--merge-convs", layers=["Conv2D"])
def biased_1x1_then_unpadded_3x3(n: Net) -> None:
    y = n.conv(n.input(1, 4, 7, 6), (12, 2, 1, 1), bias=True, group=2)
    n.output(n.conv(y, (6, 4, 3, 3), bias=True, group=3, pads=[0] * 4))


@case(flags="--merge-convs", layers=["Conv2D"])
def conv_3x3_then_strided_1x1(n: Net) -> None:
    y = n.conv(n.input(1, 3, 11, 10), (8, 3, 3, 3), bias=True, strides=[2, 1])
    n.output(n.conv(y, (4, 8, 1, 1), bias=True, strides=[2, 3]))


@case(flags="--repvgg", layers=["Conv2D"], shapes=[{"x": [2, 4, 5, 6]}])
def repvgg_channels_known_from_weights(n: Net) -> None:
    n.output(n.add(*repvgg_branches(n, n.input("n", "c", "h", "w"), 4)))
