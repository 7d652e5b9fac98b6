"""Constants, shapes, no-ops, subgraphs and functions."""

import numpy as np
from onnx import AttributeProto, TensorProto
from onnx import helper as proto
from onnx.numpy_helper import from_array

from cases.suite import NO_BN, case
from net import Net

# Constant folding


@case({"Div": 0, "Mod": 0, "Cast": 0})
def integer_constants(n: Net) -> None:
    """Folded integer Div truncates, Mod follows the divisor's sign, and int64 stays exact."""
    numerators = n.op("Constant", value_ints=[-7, 7, -9, 2**60 + 7])
    quotients = n.op("Div", numerators, n.ints(2, -2, 4, 3))
    remainders = n.op("Mod", quotients, n.ints(5, -5, 7, 11))
    n.output(n.add(n.input(2, 4), n.op("Cast", remainders, to=TensorProto.FLOAT)))


@case(max_bytes=65_536)
def constant_blowup(n: Net) -> None:
    """Folding Tile, Expand or ConstantOfShape must not turn a tiny model into megabytes."""
    size = n.ints(1, 4, 256, 256)
    y = n.add(n.input(1, 4, 1, 1), n.op("Tile", n.random(1, 4, 2, 2), n.ints(1, 1, 128, 128)))
    y = n.op("Mul", y, n.op("Expand", n.random(256), size))
    y = n.op("Max", y, n.op("ConstantOfShape", size, value=from_array(np.full(1, 0.25, n.dtype))))
    n.output(n.op("AveragePool", y, kernel_shape=[32, 32], strides=[32, 32]))


@case(NO_BN, shapes=[{"x": [1, 3, 6, 6]}, {"x": [3, 3, 5, 9]}])
def dynamic_shapes(n: Net) -> None:
    """Shape arithmetic on symbolic dimensions is not constant, though the weights still fold."""
    y = n.conv_bn(n.input("batch", 3, "height", "width"), (4, 3, 3, 3))
    batch, width = (n.op("Gather", n.op("Shape", y), n.ints(axis)) for axis in (0, 3))
    rows = n.op("Reshape", y, n.op("Concat", batch, n.ints(-1), width, axis=0))
    n.output(n.op("Div", rows, n.op("Cast", width, to=TensorProto.FLOAT)))


# Removing nodes


@case({"Conv": 1, "Tanh": 0, "Identity": 2, "Dropout": 0})
def dead_code_and_identities(n: Net) -> None:
    """Dead nodes and pass-throughs go, but every graph input and output keeps its name."""
    x = n.input(1, 3, 6, 5)
    n.op("Tanh", n.conv(n.input(1, 3, 4, 4, name="unused"), (2, 3, 1, 1)))
    y = n.conv(n.op("Dropout", n.op("Identity", x)), (4, 3, 3, 3))
    n.output(n.op("Identity", y), n.op("Identity", y), n.op("Identity", x))


@case(layers=["Cast", "Cast", "Mul", "Tanh", "Sub", "Tanh", "Reshape"])
def noop_lookalikes(n: Net) -> None:
    """A lossy Cast pair, a broadcasting 1, 0 - x and Reshapes with a 0 all have an effect."""
    x = n.input(2, 3, 4)
    n.output(n.op("Cast", n.op("Cast", x, to=TensorProto.INT32), to=TensorProto.FLOAT))
    n.output(n.op("Tanh", n.op("Mul", x, n.const(np.ones((2, 1, 1, 1))))))
    n.output(n.op("Tanh", n.op("Sub", n.const(0), x)))
    copied = n.op("Reshape", n.op("Reshape", x, n.ints(4, 3, 2)), n.ints(0, -1))
    empty = n.op("Reshape", n.op("Slice", x, n.ints(0), n.ints(0), n.ints(1)), n.ints(3, 2, -1))
    n.output(n.op("Concat", copied, n.op("Reshape", empty, n.ints(0, 6), allowzero=1), axis=0))


@case({"Transpose": 1})
def transpose_chain(n: Net) -> None:
    """Inverse Transposes cancel and others compose in order, a missing perm meaning reversal."""
    y = n.input(3, 3, 3, 3)
    y = n.op("Transpose", n.op("Transpose", y, perm=[0, 2, 3, 1]), perm=[0, 3, 1, 2])
    y = n.op("Transpose", n.op("Tanh", y), perm=[1, 0, 2, 3])
    n.output(n.op("Transpose", n.op("Transpose", y, perm=[0, 2, 3, 1])))


@case({"Conv": 1, "LeakyRelu": 2})
def common_subexpressions(n: Net) -> None:
    """Equal nodes merge unless an attribute differs, and merged graph outputs keep their names."""
    x, shape = n.input(1, 3, 6, 5), (4, 3, 3, 3)
    weight = n.random(*shape)
    n.output(*(n.op("LeakyRelu", n.conv(x, shape, weight), alpha=a) for a in (0.1, 0.1, 0.4)))


# Subgraphs and functions


@case(
    {"Identity": 0},
    layers=["Conv2D", "BatchNormalization", "Tanh", "ReduceMean", "Greater", "Not", "If", "If"],
)
def subgraph_capture(n: Net) -> None:
    """Values that only an If body reads are live, and count as readers when fusing or renaming."""
    x = n.input(1, 4, 6, 5)
    raw = n.conv(x, (4, 4, 3, 3))
    alias, offset = n.op("Identity", n.op("Tanh", x)), n.random(4, 1, 1)
    n.output(n.bn(raw, 4))
    positive = n.op("Greater", n.op("ReduceMean", x, keepdims=0), n.const(0))
    for condition in (positive, n.op("Not", positive)):  # Any input runs both kinds of body.
        then, otherwise = n.subgraph(), n.subgraph()
        then.output(then.op("Sub", raw, offset))
        otherwise.output(otherwise.op("Neg", alias))
        n.output(n.op("If", condition, then_branch=then.graph, else_branch=otherwise.graph))


@case(NO_BN)
def local_function(n: Net) -> None:
    """A model's own function is kept or inlined, and not mistaken for its standard namesake."""
    body = [proto.make_node("Softsign", ["a"], ["b"])]
    opsets = [proto.make_opsetid("", n.opset)]
    n.functions.append(proto.make_function("local", "Identity", ["a"], ["b"], body, opsets))
    y = n.op("Identity", n.conv_bn(n.input(1, 3, 6, 5), (4, 3, 3, 3)), domain="local")
    n.output(n.conv(y, (2, 4, 1, 1)))


@case(NO_BN)
def fold_inside_subgraph(n: Net) -> None:
    """A body's layers fold too, with weights that it reads from outside."""
    x, weight = n.input(1, 3, 6, 5), n.random(4, 3, 3, 3)
    then, otherwise = n.subgraph(), n.subgraph()
    then.output(then.op("Relu", then.bn(then.conv(x, (4, 3, 3, 3), weight), 4)))
    otherwise.output(otherwise.conv_bn(x, (4, 3, 1, 1)))
    positive = n.op("Greater", n.op("ReduceMean", x, keepdims=0), n.const(0))
    for condition in (positive, n.op("Not", positive)):
        n.output(n.op("If", condition, then_branch=then.graph, else_branch=otherwise.graph))


@case({"If": 0, "Neg": 0, **NO_BN})
def if_on_a_static_shape(n: Net) -> None:
    y = n.conv(n.input(1, 3, 6, 5), (4, 3, 3, 3))
    then, otherwise = n.subgraph(), n.subgraph()
    then.output(then.bn(y, 4))
    otherwise.output(otherwise.op("Neg", y))
    single = n.op("Equal", n.op("Gather", n.op("Shape", y), n.ints(0)), n.ints(1))
    n.output(n.op("If", single, then_branch=then.graph, else_branch=otherwise.graph))


@case(layers=["Conv2D+leaky_relu", "Conv2D+leaky_relu"])
def function_with_attributes(n: Net) -> None:
    """Each call has its own attribute values, or the function's default."""
    leaky = proto.make_node("LeakyRelu", ["a"], ["b"])
    leaky.attribute.append(proto.make_attribute_ref("alpha", AttributeProto.FLOAT))
    leaky.attribute[0].ref_attr_name = "slope"
    opsets, default = [proto.make_opsetid("", n.opset)], [proto.make_attribute("slope", 0.4)]
    n.functions.append(
        proto.make_function("local", "Act", ["a"], ["b"], [leaky], opsets, attribute_protos=default)
    )
    y = n.op("Act", n.conv(n.input(1, 3, 6, 5), (4, 3, 3, 3)), domain="local", slope=0.1)
    n.output(n.op("Act", n.conv(y, (2, 4, 1, 1)), domain="local"))


# Shapes and layout

BATCHES = [{"x": [1, 6, 4, 5]}, {"x": [3, 6, 4, 5]}]


def dim(n: Net, x: str, axis: int) -> str:
    return n.op("Unsqueeze", n.op("Gather", n.op("Shape", x), n.const(axis, np.int64)), n.ints(0))


@case(flags="--simplify", layers=["Reshape", "Transpose", "Reshape"], shapes=BATCHES)
def channel_shuffle_with_symbolic_batch(n: Net) -> None:
    x = n.input("batch", 6, 4, 5)
    b, c, h, w = (dim(n, x, axis) for axis in range(4))
    groups = n.op("Concat", b, n.ints(2), n.op("Div", c, n.ints(2)), h, w, axis=0)
    y = n.op("Transpose", n.op("Reshape", x, groups), perm=[0, 2, 1, 3, 4])
    n.output(n.op("Reshape", y, n.op("Concat", b, n.ints(-1), h, w, axis=0)))


@case(flags="--simplify", layers=["Reshape"], shapes=BATCHES)
def batch_moves_to_another_axis(n: Net) -> None:
    x = n.input("batch", 6, 4, 5)
    shape = n.op("Concat", n.ints(6), n.op("Mul", dim(n, x, 0), n.ints(4)), n.ints(5), axis=0)
    n.output(n.op("Reshape", n.op("Flatten", x), shape))


@case(
    layers=["Shape", "Concat", "Reshape"] + ["Gather", "Unsqueeze"] * 2,
    shapes=[{"x": [2, 6]}, {"x": [3, 5]}],
)
def one_name_for_two_sizes(n: Net) -> None:
    """Some exporters call every dynamic axis '?'."""
    x = n.input("?", "?")
    n.output(n.op("Reshape", x, n.op("Concat", dim(n, x, 1), dim(n, x, 0), axis=0)))


@case(flags="--simplify", layers=["Reshape"])
def reshape_chain(n: Net) -> None:
    y = n.op("Squeeze", n.op("Unsqueeze", n.input(2, 1, 3, 4), n.ints(0)), n.ints(0))
    n.output(n.op("Flatten", n.op("Transpose", y, perm=[0, 2, 1, 3]), axis=2))


@case(flags="--simplify", layers=["Relu", "Mul"])
def transposes_cancel_around_elementwise(n: Net) -> None:
    y = n.op("Relu", n.op("Transpose", n.input(2, 3, 4, 5), perm=[0, 2, 3, 1]))
    n.output(n.op("Transpose", n.op("Mul", n.const([3]), y), perm=[0, 3, 1, 2]))


@case(flags="--simplify", layers=["Gemm"])
def transposes_into_gemm(n: Net) -> None:
    a, b = n.op("Transpose", n.input(4, 3)), n.op("Transpose", n.input(4, 5, name="w"))
    n.output(n.op("Gemm", a, b, transB=1))


@case(flags="--simplify", layers=["Slice", "Slice"])
def slice_chains(n: Net) -> None:
    x, end = n.input(9, 8, 7), 2**63 - 1
    y = n.op("Slice", x, n.ints(1, -2), n.ints(end, -end), n.ints(0, 1), n.ints(2, -1))
    n.output(n.op("Slice", y, n.ints(1, 0, 2), n.ints(9, 9, -1), n.ints(0, 1, 2), n.ints(1, 2, 1)))
    y = n.op("Slice", x, n.ints(2), n.ints(7), n.ints(-1))
    n.output(n.op("Slice", y, n.ints(-1), n.ints(-end), n.ints(2), n.ints(-2)))


@case(flags="--simplify", layers=["Slice"], opset=9)
def slice_chain_with_attributes(n: Net) -> None:
    y = n.op("Slice", n.input(9, 8), starts=[1], ends=[-1], axes=[1])
    n.output(n.op("Slice", y, starts=[2, 1], ends=[5, 100]))


@case(flags="--simplify", layers=["Tanh", "Cast", "Cast", "Cast"])
def cast_chains(n: Net) -> None:
    x = n.input(3, 4)
    wide = n.op("Cast", x, to=TensorProto.DOUBLE)
    n.output(n.op("Tanh", n.op("Cast", wide, to=TensorProto.FLOAT)))
    n.output(n.op("Cast", wide, to=TensorProto.INT32))
    n.output(n.op("Cast", n.op("Cast", x, to=TensorProto.BOOL), to=TensorProto.FLOAT))


@case(flags="--simplify", layers=["Tanh", "Concat"])
def concats_and_no_ops(n: Net) -> None:
    x = n.input(2, 6, 3)
    y = n.op("Concat", *n.multi("Split", 3, x, axis=1), axis=-2)
    y = n.op("Pad", n.op("Slice", y, n.ints(0), n.ints(99), n.ints(1)), n.ints(0, 0, 0, 0, 0, 0))
    y = n.op("Tile", n.op("Expand", n.add(y, n.const(np.zeros(3))), n.ints(1, 3)), n.ints(1, 1, 1))
    y = n.op("Tanh", n.op("MaxPool", n.op("Div", y, n.const(1)), kernel_shape=[1]))
    empty = n.const(np.zeros((2, 0, 3)))
    n.output(n.op("Concat", n.op("Concat", y, x, axis=1), empty, y, axis=1))


@case(layers=["QuantizeLinear", "DequantizeLinear"] * 3 + ["Relu", "Add", "Add"])
def quantize_pairs_stay_whole(n: Net) -> None:
    """Neither merged when repeated, nor folded when constant."""
    x, step, zero = n.input(2, 4), n.const(0.05), n.const(0, np.int8)
    a, b, c = (
        n.op("DequantizeLinear", n.op("QuantizeLinear", value, step, zero), step, zero)
        for value in (x, x, n.random(4))
    )
    n.output(n.add(n.op("Relu", a), b, c))


TO_LAST, TO_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


@case(layers=["Transpose", "Conv2D+relu", "Conv2D", "Concat", "ReduceMean"])
def channels_last_model(n: Net) -> None:
    """Each Conv sits between Transposes, as converters from TensorFlow leave it."""

    def conv(x, *shape):
        y = n.conv(n.op("Transpose", x, perm=TO_FIRST), shape, pads=[0] * 4)
        return n.op("Transpose", y, perm=TO_LAST)

    y = conv(n.op("Pad", n.input(1, 6, 5, 3), n.ints(0, 1, 0, 0, 0, 2, 1, 0)), 4, 3, 3, 3)
    y = n.op("Relu", n.add(n.op("Mul", y, n.random(4)), n.random(1, 4)))
    y = n.op("Transpose", y, perm=TO_FIRST)
    a, b = (n.op("Transpose", v, perm=TO_LAST) for v in (y, n.conv(y, (4, 4, 3, 3))))
    y = n.op("Transpose", n.op("Concat", n.add(a, b), a, axis=-1), perm=TO_FIRST)
    n.output(n.op("ReduceMean", n.op("Transpose", y, perm=TO_LAST), axes=[1, 2], keepdims=0))


@case(layers=["GlobalAveragePool", "Mul"], shapes=BATCHES)
def squeeze_and_excite(n: Net) -> None:
    x = n.input("batch", 6, 4, 5)
    pooled = n.op("Unsqueeze", n.op("ReduceMean", x, axes=[2, 3], keepdims=0), n.ints(2, 3))
    n.output(n.op("Mul", x, n.op("Expand", pooled, n.op("Shape", x))))


@case(layers=["Unsqueeze", "Flatten"], shapes=[{"x": [0, 3, 2]}, {"x": [2, 3, 5]}])
def empty_batch(n: Net) -> None:
    """Beside a dimension of 0, Reshape cannot work out a -1."""
    n.output(n.op("Flatten", n.op("Unsqueeze", n.input("n", 3, "t"), n.ints(1))))


@case({"Shape": 0, "Unsqueeze": 0}, opset=8)
def shapes_in_a_subgraph_of_ir3(n: Net) -> None:
    x = n.input(2, 3)
    then, otherwise = n.subgraph(), n.subgraph()
    then.output(then.op("Flatten", then.op("Unsqueeze", x, axes=[0]), axis=0), then.op("Shape", x))
    otherwise.output(otherwise.op("Flatten", x, axis=0), otherwise.op("Shape", x))
    positive = n.op("Greater", n.op("ReduceMean", x, keepdims=0), n.const(0))
    n.output(*n.multi("If", 2, positive, then_branch=then.graph, else_branch=otherwise.graph))


@case(layers=["AveragePool", "ReduceMean", "ReduceMean"])
def what_runtimes_tolerate(n: Net) -> None:
    """A window larger than the image, an axis listed twice, and a rank with no global pool."""
    x = n.input(1, 2, 6, 6)
    n.output(n.op("AveragePool", x, kernel_shape=[7, 7], strides=[7, 7]))
    n.output(n.op("ReduceMean", x, axes=[3, -1]))
    n.output(n.op("ReduceMean", n.input(1, 2, 2, 2, 2, 2, name="deep"), axes=[2, 3, 4, 5]))
