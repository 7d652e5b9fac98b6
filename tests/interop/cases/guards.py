"""For each guard, a model that it refuses. Nothing may change, and --explain must say why."""

import numpy as np
from onnx import TensorProto

from cases.suite import case
from net import Net

BORDER = (0, 0, 1, 1, 0, 0, 1, 1)


def image(n: Net) -> str:
    return n.input(1, 4, 6, 5)


def conv(n: Net, x: str, k: int = 3, **attrs) -> str:
    return n.conv(x, (4, 4, k, k), **attrs)


@case(flags="--fuse-bn", refused="shared-result")
def bn_after_shared_alias(n: Net) -> None:
    y = conv(n, image(n))
    n.output(n.bn(n.op("Identity", y), 4), n.op("Relu", y))


@case(flags="--fuse-bn", refused="runtime-weights")
def bn_with_runtime_scale(n: Net) -> None:
    y = conv(n, image(n))
    n.output(n.op("BatchNormalization", y, n.input(4, name="scale"), *n.bn_parameters(4)[1:]))


@case(flags="--fuse-bn", refused="runtime-weights", feed=["w"])
def bn_after_overridable_weight(n: Net) -> None:
    n.output(n.bn(conv(n, image(n), weight=n.random(4, 4, 3, 3, name="w")), 4))


@case(flags="--fuse-bn", refused="quantized")
def bn_after_quantized_weight(n: Net) -> None:
    levels = n.const(n.rng.randint(-127, 128, (4, 4, 3, 3)), np.int8)
    n.output(n.bn(conv(n, image(n), weight=n.op("DequantizeLinear", levels, n.const(0.01))), 4))


@case(flags="--fuse-bn", refused="no-linear-layer")
def bn_after_relu(n: Net) -> None:
    n.output(n.bn(n.op("Relu", conv(n, image(n))), 4))


@case(flags="--fuse-bn", refused="channel-axis")
def bn_after_batched_matmul(n: Net) -> None:
    n.output(n.bn(n.op("MatMul", n.input(2, 5, 7), n.random(7, 5)), 5))


@case(flags="--fuse-bn", refused="passed-through")
def bn_in_training_mode(n: Net) -> None:
    inputs = conv(n, image(n)), *n.bn_parameters(4)
    n.output(n.multi("BatchNormalization", 3, *inputs, training_mode=1)[0])


@case(flags="--fold-affine", refused="non-finite", dtype=np.float16)
def scale_overflows_float16(n: Net) -> None:
    weight = n.const(np.full((4, 4, 1, 1), 300))
    tiny = n.op("Softmax", n.op("Softmax", n.input(1, 4, 1, 400)))
    n.output(n.op("Mul", conv(n, tiny, 1, weight=weight), n.const(300)))


@case(flags="--fold-affine", refused="non-finite", dtype=np.float16)
def scale_underflows_float16(n: Net) -> None:
    n.output(n.op("Mul", conv(n, n.op("Exp", image(n))), n.const(1e-5)))


@case(flags="--fold-affine", refused="not-per-channel")
def scale_along_the_width(n: Net) -> None:
    n.output(n.op("Mul", conv(n, n.input(1, 4, 4, 4)), n.random(4)))


@case(flags="--fold-affine", refused="inexact-border")
def shift_before_padded_conv(n: Net) -> None:
    n.output(conv(n, n.bn(image(n), 4)))


@case(flags="--fold-affine", refused="shared-result")
def concat_part_is_exposed(n: Net) -> None:
    x = image(n)
    exposed = conv(n, x)
    n.output(exposed, n.bn(n.op("Concat", exposed, conv(n, x, 1), axis=1), 8))


@case(flags="--fuse-act", refused="shared-result")
def activation_after_shared_conv(n: Net) -> None:
    y = conv(n, image(n))
    n.output(n.add(n.op("Relu", y), y))


@case(flags="--fuse-act", refused="batch-norm")
def activation_after_bn(n: Net) -> None:
    n.output(n.op("Relu", n.bn(conv(n, image(n)), 4)))


@case(flags="--fuse-act", refused="runtime-bounds")
def clip_with_runtime_bound(n: Net) -> None:
    n.output(n.op("Clip", conv(n, image(n)), n.input(name="low")))


@case(flags="--fuse-swish", refused="shared-result")
def swish_with_exposed_sigmoid(n: Net) -> None:
    x = image(n)
    gate = n.op("Sigmoid", x)
    n.output(n.op("Mul", x, gate), gate)


@case(flags="--hard-swish", refused="swish-alpha", opset=24)
def steep_swish(n: Net) -> None:
    n.output(n.op("Swish", image(n), alpha=1.702))


@case(flags="--repvgg", refused="nonlinear-branch")
def branch_with_activation(n: Net) -> None:
    x = image(n)
    n.output(n.add(n.op("Relu", conv(n, x)), conv(n, x, 1)))


@case(flags="--repvgg", refused="shared-result")
def exposed_branch(n: Net) -> None:
    x = image(n)
    point = conv(n, x, 1)
    n.output(point, n.add(conv(n, x), point))


@case(flags="--repvgg", refused="more-macs")
def far_apart_taps(n: Net) -> None:
    x = image(n)
    n.output(n.add(conv(n, x), conv(n, x, dilations=[4, 4])))


@case(flags="--repvgg", refused="strides")
def unlike_strides(n: Net) -> None:
    x = n.input(1, 4, 4, 4)
    n.output(n.add(conv(n, x, pads=[0] * 4), conv(n, x, 1, strides=[2, 2])))


@case(flags="--repvgg", refused="result-sizes")
def branch_broadcasts_over_the_image(n: Net) -> None:
    x = n.input(1, 4, 3, 3)
    n.output(n.add(conv(n, x), conv(n, x, pads=[0] * 4)))


@case(flags="--repvgg", refused="broadcast")
def branch_broadcasts_over_the_channels(n: Net) -> None:
    x = image(n)
    n.output(n.add(conv(n, x), n.conv(x, (1, 4, 1, 1))))


@case(flags="--repvgg", refused="inexact-border")
def pool_that_skips_its_padding(n: Net) -> None:
    x = image(n)
    n.output(n.add(conv(n, x), n.op("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4)))


@case(flags="--repvgg", refused="two-windows")
def two_3x3_in_one_branch(n: Net) -> None:
    x = image(n)
    n.output(n.add(conv(n, conv(n, x)), x))


@case(flags="--repvgg", refused="auto-pad", shapes=[{"x": [1, 4, 6, 7]}])
def same_padding_of_unknown_size(n: Net) -> None:
    x = n.input(1, 4, "h", "w")
    n.output(n.add(*(conv(n, x, k, auto_pad="SAME_UPPER", strides=[2, 2]) for k in (3, 1))))


@case(flags="--merge-convs", refused="inexact-border")
def bias_before_padded_conv(n: Net) -> None:
    n.output(conv(n, conv(n, image(n), 1, bias=True)))


@case(flags="--merge-convs", refused="more-macs")
def bottleneck(n: Net) -> None:
    n.output(n.conv(n.conv(image(n), (1, 4, 1, 1)), (4, 1, 3, 3)))


@case(flags="--fold-pad", refused="pad-mode")
def reflecting_pad(n: Net) -> None:
    n.output(conv(n, n.op("Pad", image(n), n.ints(*BORDER), mode="reflect")))


@case(flags="--fold-pad", refused="pad-value")
def zeros_before_max_pool(n: Net) -> None:
    n.output(n.op("MaxPool", n.op("Pad", image(n), n.ints(*BORDER)), kernel_shape=[2, 2]))


@case(flags="--fold-pad", refused="pad-amounts")
def padded_channels(n: Net) -> None:
    n.output(conv(n, n.op("Pad", n.input(1, 3, 6, 5), n.ints(0, 1, 0, 0, 0, 0, 0, 0))))


@case(flags="--fold-pad", refused="inexact-border")
def pad_as_wide_as_the_pool(n: Net) -> None:
    y = n.op("Pad", image(n), n.ints(0, 0, 2, 2, 0, 0, 2, 2))
    n.output(n.op("AveragePool", y, kernel_shape=[2, 2]))


@case(flags="--simplify", refused="size-budget")
def large_expand(n: Net) -> None:
    n.output(n.add(n.input(1, 1), n.op("Expand", n.random(256), n.ints(258, 256))))


@case(flags="--fold-affine", refused="cancellation", dtype=np.float16)
def large_mean_in_float16(n: Net) -> None:
    n.output(conv(n, n.op("Sub", image(n), n.const(500)), 1))


@case(flags="--simplify", refused="cannot-evaluate")
def cast_out_of_range(n: Net) -> None:
    n.output(n.op("Cast", n.const([-1, 300]), to=TensorProto.UINT8))


@case(flags="--fold-pad", refused="inexact-border")
def uneven_pad_before_average_pool(n: Net) -> None:
    y = n.op("Pad", image(n), n.ints(0, 0, 1, 0, 0, 0, 2, 0))
    n.output(n.op("AveragePool", y, kernel_shape=[3, 3]))


@case(flags="--fold-pad", refused="inexact-border")
def pad_before_pool_that_rounds_up(n: Net) -> None:
    """The last window starts in the padding. Were that the pool's own, it would be dropped."""
    y = n.op("Pad", n.op("Relu", image(n)), n.ints(*BORDER))
    n.output(n.op("MaxPool", y, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1))


@case(flags="--fold-pad", refused="inexact-border")
def pad_before_dilated_pool(n: Net) -> None:
    """Both taps of a window fall in the padding, one on each side of the image."""
    y = n.op("Pad", n.op("Relu", image(n)), n.ints(*BORDER))
    n.output(n.op("MaxPool", y, kernel_shape=[2, 2], dilations=[1, 6]))
