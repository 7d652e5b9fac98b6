"""Folding BatchNormalization and other per-channel maps."""

import numpy as np

from cases.suite import NO_BN, case
from net import Net

# Folding BatchNormalization


@case(NO_BN)
def conv_bn_epsilon(n: Net) -> None:
    """With small variances, the stated or default epsilon and the Conv's own bias all matter."""
    y = n.conv(n.input(2, 4, 7, 6), (4, 1, 3, 3), bias=True, group=4)
    y = n.op("Relu", n.bn(y, 4, variance=1e-2, epsilon=1e-2))
    n.output(n.bn(n.conv(y, (6, 4, 1, 1)), 6, variance=1e-4))


@case(NO_BN)
def conv1d_conv3d_bn(n: Net) -> None:
    """BatchNormalization folds into convolutions over one and three spatial axes."""
    n.output(n.conv_bn(n.input(2, 3, 9, name="line"), (5, 3, 3), bias=True, strides=[2]))
    n.output(n.conv_bn(n.input(1, 2, 4, 5, 3, name="volume"), (3, 2, 3, 1, 3)))


@case(NO_BN)
def deconv_bn(n: Net) -> None:
    """A ConvTranspose weight has its output channels on axis 1, even when both axes are equal."""
    x = n.input(1, 4, 5, 4)
    n.output(n.bn(n.op("ConvTranspose", x, n.random(4, 4, 2, 2), strides=[2, 2]), 4))


@case(NO_BN)
def deconv_grouped_bn(n: Net) -> None:
    """In a grouped ConvTranspose each group of weights takes its own slice of the scale."""
    inputs = n.input(1, 4, 5, 4), n.random(4, 3, 3, 3), n.random(6)
    y = n.op("ConvTranspose", *inputs, group=2, strides=[2, 2], output_padding=[1, 1])
    n.output(n.bn(y, 6))


@case(NO_BN)
def gemm_bn(n: Net) -> None:
    """Folding into Gemm honours alpha, beta and transB."""
    inputs = n.input(3, 6), n.random(6, 6), n.random(6)
    n.output(n.bn(n.op("Gemm", *inputs, alpha=0.7, beta=1.6, transB=1), 6))


@case(NO_BN)
def matmul_bn(n: Net) -> None:
    """BatchNormalization folds into a two-dimensional MatMul, which has no bias of its own."""
    n.output(n.bn(n.op("MatMul", n.input(3, 7), n.random(7, 5)), 5))


@case(layers=["MatMul", "BatchNormalization"])
def matmul_rank3_bn(n: Net) -> None:
    """After a rank-3 MatMul the normalized axis is not the weight's column axis."""
    n.output(n.bn(n.op("MatMul", n.input(2, 5, 7), n.random(7, 5)), 5))


@case(NO_BN)
def shared_weight_bn(n: Net) -> None:
    """Three Convs share one weight, so folding into two of them must leave the third alone."""
    shape = (4, 3, 3, 3)
    weight = n.random(*shape)
    a, b, c = (n.conv(n.input(1, 3, 6, 5, name=name), shape, weight) for name in "abc")
    n.output(n.bn(a, 4), n.bn(b, 4), c)


@case({"Conv": 2})
def conv_result_reused(n: Net) -> None:
    """A Conv result that is a graph output or has a second reader keeps its value."""
    exposed = n.conv(n.input(1, 3, 6, 5), (4, 3, 3, 3), bias=True)
    forked = n.conv(n.bn(exposed, 4), (4, 4, 1, 1))
    n.output(exposed, n.op("Concat", n.op("Relu", forked), n.bn(forked, 4), axis=1))


@case(layers=["Conv2D+relu", "BatchNormalization", "Conv2D"])
def bn_between_relu_and_conv(n: Net) -> None:
    """BatchNormalization folds neither back through a Relu nor forward into a padded Conv."""
    y = n.op("Relu", n.conv(n.input(1, 3, 6, 5), (4, 3, 3, 3)))
    n.output(n.conv(n.bn(y, 4), (4, 4, 3, 3)))


@case({"Mul": 0, "Add": 0})
def conv_scale_shift(n: Net) -> None:
    """A normalization spelled as a per-channel Mul and Add folds into the Conv."""
    y = n.conv(n.input(1, 3, 6, 5), (4, 3, 3, 3), bias=True)
    n.output(n.add(n.op("Mul", y, n.random(1, 4, 1, 1)), n.random(4, 1, 1)))


@case(layers=["Conv2D"] * 3 + ["Add", "Mul", "Add"])
def conv_broadcast_not_per_channel(n: Net) -> None:
    """A constant with as many elements as there are channels may run along another axis."""
    x = n.input(1, 4, 4, 4)
    n.output(n.add(n.conv(x, (4, 4, 3, 3), bias=True), n.random(4)))
    n.output(n.op("Mul", n.conv(x, (4, 4, 1, 1)), n.random(4, 1)))
    n.output(n.add(n.conv(x, (4, 2, 1, 1), group=2), n.random(1, 4, 4, 4)))


# Element types and file layouts


@case(NO_BN, dtype=np.float16)
def conv_bn_float16(n: Net) -> None:
    """Folded float16 weights and the new bias stay float16."""
    n.output(n.conv_bn(n.input(1, 3, 6, 5), (4, 3, 3, 3)))


@case(NO_BN, dtype=np.float64)
def gemm_bn_float64(n: Net) -> None:
    """Folded float64 weights and the new bias stay float64."""
    n.output(n.bn(n.op("Gemm", n.input(3, 7), n.random(7, 5)), 5))


@case(layers=["Conv2D", "BatchNormalization"], feed=["weight"])
def overridable_weight(n: Net) -> None:
    """An initializer that is also a graph input is a default value, not a constant."""
    weight = n.random(4, 3, 3, 3, name="weight")
    n.output(n.conv_bn(n.input(1, 3, 6, 5), (4, 3, 3, 3), weight=weight))


@case(NO_BN, opset=8)
def ir3_conv_bn(n: Net) -> None:
    """IR version 3 lists every initializer as an input, yet they are constants and do fold."""
    n.output(n.op("Relu", n.conv_bn(n.input(1, 3, 6, 5), (4, 3, 3, 3))))


@case(NO_BN, external_data=True)
def external_weights(n: Net) -> None:
    """Weights stored beside the model are read for folding, and untouched ones are not lost."""
    y = n.op("Relu", n.conv_bn(n.input(1, 3, 6, 5), (4, 3, 3, 3)))
    n.output(n.conv(y, (2, 4, 3, 3), bias=True))


@case(max_bytes=12_000)
def quantized_conv(n: Net) -> None:
    """Quantize and dequantize pairs keep their rounding, and int8 weights stay int8."""
    step, zero = n.const(0.05), n.const(0, np.int8)
    x = n.op("QuantizeLinear", n.input(1, 16, 5, 4), step, zero)
    x = n.op("DequantizeLinear", x, step, zero)
    shape = (24, 16, 3, 3)
    levels = n.const(n.rng.randint(-127, 128, shape), np.int8)
    steps, zeros = n.const(n.rng.uniform(1e-3, 2e-3, 24)), n.const(np.zeros(24), np.int8)
    n.output(n.conv_bn(x, shape, weight=n.op("DequantizeLinear", levels, steps, zeros, axis=0)))


# Each pass named alone


@case(flags="--fuse-bn", layers=["Conv2D"])
def fuse_bn_sees_through_aliases(n: Net) -> None:
    """Identity on the data and on the parameters, and a weight that is computed."""
    weight = n.op("Transpose", n.op("Mul", n.random(3, 3, 8, 12), n.const(0.5)), perm=[3, 2, 0, 1])
    y = n.op("Identity", n.conv(n.input(1, 8, 6, 5), (12, 8, 3, 3), weight=weight))
    parameters = [n.op("Identity", p) for p in n.bn_parameters(12)]
    n.output(n.op("BatchNormalization", y, *parameters))


@case(flags="--fuse-bn", layers=["Conv2D"])
def fuse_bn_bias_made_from_shapes(n: Net) -> None:
    """PyTorch's exporter spells a missing bias as Expand(CastLike(0, x), Shape(weight))."""
    x, weight = n.input(1, 2, 4, 4), n.random(300, 2, 1, 1)
    zeros = n.op("Expand", n.op("CastLike", n.const(0), x), n.op("Shape", weight, end=1))
    n.output(n.bn(n.op("Conv", x, weight, zeros), 300))


@case(flags="--fuse-bn", layers=["Conv2D"])
def grouped_conv_two_bns(n: Net) -> None:
    y = n.conv(n.input(2, 6, 7, 6), (9, 2, 3, 2), bias=True, group=3, pads=[0, 1, 2, 0])
    n.output(n.bn(n.bn(y, 9), 9))


@case(flags="--fuse-bn", layers=["Gemm"])
def gemm_transposed_input_row_bias(n: Net) -> None:
    """A Gemm's bias may vary by row."""
    inputs = n.input(6, 3), n.random(6, 5), n.random(3, 1)
    n.output(n.bn(n.op("Gemm", *inputs, alpha=1.3, beta=-0.6, transA=1), 5))


@case({"Mul": 0}, layers=["Dense"], opset=9)
def matmul_without_shift_in_old_opset(n: Net) -> None:
    """Before opset 11 a Gemm must have a bias, even a zero one."""
    n.output(n.op("Mul", n.op("MatMul", n.input(3, 7), n.random(7, 5)), n.random(5)))


@case(flags="--fold-affine", layers=["Conv2D"])
def conv_sub_div(n: Net) -> None:
    y = n.op("Sub", n.random(4, 1, 1), n.conv(n.input(1, 3, 6, 5), (4, 3, 3, 3)))
    y = n.op("Div", n.op("Sub", y, n.const(0.3)), n.const(n.rng.uniform(1, 2, (1, 4, 1, 1))))
    n.output(n.op("Mul", n.const(-2), y))


@case(flags="--fold-affine", layers=["Gemm"])
def matmul_add(n: Net) -> None:
    n.output(n.add(n.random(5), n.op("MatMul", n.input(3, 7), n.random(7, 5))))


@case(flags="--fold-affine", layers=["Gemm"])
def matmul_of_two_inputs_add(n: Net) -> None:
    n.output(n.add(n.op("MatMul", n.input(3, 7), n.input(7, 5, name="w")), n.random(3, 5)))


@case(flags="--fold-affine", layers=["Conv2D"])
def bn_forward_into_grouped_conv(n: Net) -> None:
    n.output(n.conv(n.bn(n.input(1, 6, 6, 5), 6), (4, 3, 3, 2), group=2, pads=[0, 0, 0, 0]))


@case(flags="--fold-affine", layers=["Conv2D"])
def scale_forward_into_padded_conv(n: Net) -> None:
    """Zeros stay zeros under a scale."""
    n.output(n.conv(n.op("Mul", n.input(1, 3, 6, 5), n.random(3, 1, 1)), (4, 3, 3, 3)))


@case(flags="--fold-affine", layers=["Flatten", "Dense"])
def bn_forward_through_flatten(n: Net) -> None:
    y = n.op("Flatten", n.bn(n.input(2, 3, 2, 4), 3))
    n.output(n.op("Gemm", y, n.random(24, 5), n.random(5), alpha=0.5, beta=2.0))


@case(flags="--fold-affine", layers=["Conv2D", "ConvTranspose", "Concat"])
def bn_back_through_concat(n: Net) -> None:
    x = n.input(1, 3, 6, 5)
    parts = n.conv(x, (2, 3, 3, 3)), n.op("ConvTranspose", x, n.random(3, 5, 1, 1))
    n.output(n.bn(n.op("Concat", *parts, axis=-3), 7))


@case(flags="--fold-affine", layers=["BatchNormalization"])
def bn_then_scale_layer(n: Net) -> None:
    """Caffe's BatchNorm and Scale."""
    y = n.op("Mul", n.bn(n.input(1, 4, 3, 3), 4, epsilon=0.1), n.random(4, 1, 1))
    n.output(n.add(y, n.random(4, 1, 1)))


@case(layers=["Conv2D", "Conv2D", "Concat", "BatchNormalization"])
def bn_after_spatial_concat(n: Net) -> None:
    x = n.input(1, 3, 4, 4)
    n.output(n.bn(n.op("Concat", n.conv(x, (4, 3, 1, 1)), n.conv(x, (4, 3, 3, 3)), axis=2), 4))


@case(flags="--fuse-bn", layers=["Conv2D", "Squeeze", "Dense"])
def bn_behind_bias_and_squeeze(n: Net) -> None:
    """TensorFlow keeps the bias apart, and runs a Conv1D as a Conv2D."""
    y = n.op("Squeeze", n.conv(n.input(2, 3, 1, 5), (4, 3, 1, 3)), n.ints(2))
    n.output(n.bn(n.add(y, n.random(4, 1)), 4))
    y = n.op("MatMul", n.input(3, 7, name="rows"), n.random(7, 5))
    n.output(n.bn(n.add(y, n.random(5)), 5))


def _scaled_hard_swish(n: Net, x: str, shape: tuple[int, ...]) -> str:
    y = n.op("HardSwish", n.op("Mul", n.conv(x, shape, bias=True), n.const(1.1)))
    return n.op("Div", y, n.const(1.1))


@case({"Mul": 0, "Div": 0}, flags="--fold-affine")
def scale_through_add_pool_concat_and_two_readers(n: Net) -> None:
    x = _scaled_hard_swish(n, n.input(1, 3, 6, 6), (4, 3, 3, 3))
    y = n.add(x, _scaled_hard_swish(n, x, (4, 4, 3, 3)))
    pooled = n.op("MaxPool", y, kernel_shape=[3, 3], pads=[1] * 4)
    joined = n.op("Concat", y, pooled, n.op("Relu", n.conv(x, (2, 4, 1, 1))), axis=1)
    up = n.op("Resize", joined, "", n.const([1, 1, 2, 2]))
    n.output(n.conv(up, (4, 5, 3, 3), group=2), n.conv(joined, (3, 10, 1, 1)))


@case(flags="--fold-affine", layers=["Conv2D", "HardSwish", "Div", "Conv2D", "Tanh"])
def scale_stays_before_a_reader_that_cannot_take_it(n: Net) -> None:
    y = _scaled_hard_swish(n, n.input(1, 3, 6, 6), (4, 3, 3, 3))
    n.output(n.conv(y, (4, 4, 3, 3)), n.op("Tanh", y))


@case(flags="--fold-affine", layers=["Tanh", "Mul", "MaxPool", "Conv2D"])
def negative_scale_stays_before_max_pool(n: Net) -> None:
    y = n.op("Mul", n.op("Tanh", n.input(1, 3, 6, 6)), n.const(-2.0))
    n.output(n.conv(n.op("MaxPool", y, kernel_shape=[2, 2]), (4, 3, 3, 3)))
