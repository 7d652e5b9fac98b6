"""ONNX that is valid, although few exporters write it."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.numpy_helper import from_array

from judge import assert_close, assert_runs_like, assert_same_function, op_counts, opt, session
from net import Net


def block(opset=17):
    n = Net("block", opset)
    n.output(n.conv_bn(n.input(1, 3, 6, 6), (4, 3, 3, 3)))
    return n


def optimized(model, *flags, shapes=({},)):
    """The operators of the result, which is right both directly and by way of JSON."""
    onnx.save(model, "in.onnx")
    opt("-O", "--verify", *flags, "in.onnx", "-o", "out.onnx")
    opt("-O", *flags, "in.onnx", "-o", "out.json")
    opt("out.json", "-o", "back.onnx")
    assert Path("back.onnx").read_bytes() == Path("out.onnx").read_bytes()
    assert_same_function("in.onnx", "out.onnx", shapes)
    for path in ("in.onnx", "out.json"):
        assert_runs_like("in.onnx", path, shape=shapes[0])
    return op_counts("out.onnx")


@pytest.mark.parametrize("producer", ["ORTModule", "TFL3 converter", "\0\0\0\0{", "{" * 123, "é"])
def test_producer_name_is_only_text(producer):
    model = block().model()
    model.producer_name = producer
    assert optimized(model) == {"Conv": 1}
    assert onnx.load("out.onnx").producer_name == producer


@pytest.mark.parametrize("denotation", ["", "DATA_BATCH"])
def test_sizes_written_as_minus_one(denotation):
    n = Net("minus", 11)
    y = n.conv(n.input("n", 3, "h", "w"), (4, 3, 3, 3))
    lead = n.op("Slice", n.op("Shape", y), n.ints(0), n.ints(2))
    n.output(n.op("Reshape", y, n.op("Concat", lead, n.ints(-1), axis=0)))
    model = n.model()
    model.graph.output[0].CopyFrom(
        helper.make_tensor_value_info(n.graph.output[0].name, 1, [-1, 4, -1])
    )
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", 1, [-1, 3, -1, -1]))
    model.graph.value_info.append(helper.make_tensor_value_info(y, 1, [-1, 4, -1, -1]))
    if denotation:
        model.graph.input[0].type.tensor_type.shape.dim[0].denotation = denotation
    assert optimized(model, shapes=[{"x": (2, 3, 5, 7)}]) == {"Conv": 1, "Reshape": 1}
    batch = onnx.load("out.onnx").graph.input[0].type.tensor_type.shape.dim[0]
    assert (batch.WhichOneof("value"), batch.denotation) == (None, denotation)


def test_minus_one_inside_a_sequence():
    n = Net("sequence")
    n.graph.input.append(helper.make_tensor_sequence_value_info("s", 1, [-1, 3]))
    n.output(n.op("SequenceLength", "s"))
    onnx.save(n.model(), "in.onnx")
    opt("in.onnx", "-o", "out.onnx")
    [sequence] = onnx.load("out.onnx").graph.input
    assert sequence == helper.make_tensor_sequence_value_info("s", 1, [None, 3])


@pytest.mark.parametrize(
    ("layer", "omitted", "left"),
    [
        (lambda n, x: n.op("MaxPool", x, kernel_shape=[1, 1]), 1, {}),
        (lambda n, x: n.op("MaxPool", x, kernel_shape=[3, 3]), 1, {"MaxPool": 1}),
        (lambda n, x: n.op("Dropout", x), 1, {}),
        (lambda n, x: n.op("LayerNormalization", x, n.random(6)), 2, {"LayerNormalization": 1}),
    ],
)
def test_omitted_outputs(layer, omitted, left):
    n = Net("omitted")
    n.output(n.op("Relu", layer(n, n.input(1, 3, 6, 6))))
    model = n.model()
    model.graph.node[0].output.extend([""] * omitted)
    assert optimized(model) == {"Relu": 1} | left


def call(n, opset, x, *nodes):
    imports = [helper.make_opsetid("", opset)]
    n.functions.append(helper.make_function("local", "F", ["a"], ["b"], nodes, imports))
    return n.op("F", x, domain="local")


@pytest.mark.parametrize("opset", [14, 15, 18])
def test_function_of_another_opset(opset):
    n = Net("function", 17)
    nodes = helper.make_node("Relu", ["a"], ["r"]), helper.make_node("Softmax", ["r"], ["b"])
    n.output(call(n, opset, n.input(2, 3, 4), *nodes))
    assert optimized(n.model()) == {"Relu": 1, "Softmax": 1}


def test_model_that_imports_only_its_functions():
    n = Net("function", 17)
    n.output(call(n, 17, n.input(2, 3), helper.make_node("Relu", ["a"], ["b"])))
    model = n.model()
    del model.opset_import[0]
    onnx.save(model, "in.onnx")
    opt("-O", "--verify", "in.onnx", "-o", "out.onnx")
    assert op_counts("out.onnx") == {"Relu": 1}
    assert_runs_like("out.onnx", "in.onnx")


def test_function_keeps_the_meaning_of_its_opset():
    """Before opset 13, Softmax flattens its input."""
    old = Net("old", 11)
    old.output(old.op("Softmax", old.input(2, 3, 4), axis=1))
    onnx.save(old.model(), "old.onnx")
    n = Net("function", 17)
    n.output(call(n, 11, n.input(2, 3, 4), helper.make_node("Softmax", ["a"], ["b"], axis=1)))
    model = n.model()
    model.graph.node[0].output[0] = model.graph.output[0].name = old.graph.output[0].name
    onnx.save(model, "in.onnx")
    assert "[not-in-opset]" in opt("-O", "--explain", "--verify", "in.onnx", "-o", "out.onnx")
    assert op_counts("out.onnx") == {"F": 1}
    assert_runs_like("old.onnx", "out.onnx")


def sparse_block(shape, form, opset=17):
    """Returns a Conv and BatchNormalization with a sparse weight, and saves it dense."""
    n = Net("sparse", opset)
    dense = np.float32(n.rng.normal(size=shape) * (n.rng.uniform(size=shape) < 0.05))
    n.output(n.conv_bn(n.input(1, shape[1], 4, 4), shape, weight=n.const(dense, name="w")))
    onnx.save(model := n.model(), "dense.onnx")
    indices = np.argwhere(dense) if form == "coordinates" else np.flatnonzero(dense)
    sparse = helper.make_sparse_tensor(
        from_array(dense[dense != 0], "w"), from_array(indices), shape
    )
    del model.graph.initializer[0]
    if form == "node":
        model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], sparse_value=sparse))
    else:
        model.graph.sparse_initializer.append(sparse)
    if form == "input":
        model.graph.input.append(helper.make_tensor_value_info("w", 1, shape))
    return model


@pytest.mark.parametrize("opset", [10, 17])
@pytest.mark.parametrize("form", ["positions", "coordinates", "node", "input"])
def test_sparse_weights(form, opset):
    onnx.save(sparse_block((8, 3, 3, 3), form, opset), "in.onnx")
    assert_runs_like("dense.onnx", "in.onnx")
    opt("in.onnx", "-o", "same.json")
    opt("same.json", "-o", "same.onnx")
    assert_same_function("dense.onnx", "same.onnx")
    opt("-O", "--verify", "--freeze-weights", "in.onnx", "-o", "out.onnx")
    assert op_counts("out.onnx") == {"Conv": 1}
    assert_same_function("dense.onnx", "out.onnx")


def test_large_sparse_weights_stay_sparse():
    onnx.save(sparse_block((128, 128, 3, 3), "positions"), "in.onnx")
    opt("-O", "in.onnx", "-o", "out.onnx")
    assert_same_function("dense.onnx", "out.onnx")
    assert Path("out.onnx").stat().st_size < 1.1 * Path("in.onnx").stat().st_size


@pytest.mark.parametrize(
    ("index", "name", "value", "cause"),
    [
        (0, "strides", [1.0, 1.0], "must be a list of integers, but is a list of floats"),
        (0, "group", "1", "must be an integer, but is a string"),
        (0, "pads", 1, "must be a list of integers, but is an integer"),
        (1, "epsilon", 1, "must be a float, but is an integer"),
        (1, "epsilon", onnx.GraphProto(name="g"), "must be a float, but is a graph"),
    ],
)
def test_attribute_of_the_wrong_type(index, name, value, cause):
    model = block().model()
    node = model.graph.node[index]
    kept = [attribute for attribute in node.attribute if attribute.name != name]
    node.ClearField("attribute")
    node.attribute.extend([*kept, helper.make_attribute(name, value)])
    onnx.save(model, "in.onnx")
    assert f"({node.op_type}): attribute '{name}' {cause}" in opt("in.onnx", code=1)


@pytest.mark.parametrize(("opset", "extension"), [(9, "onnx"), (17, "onnx"), (17, "json")])
def test_freeze_weights(opset, extension):
    n = block(opset)
    onnx.save(n.model([tensor.name for tensor in n.graph.initializer]), "in.onnx")
    assert "5 weights" in (summary := opt("-O", "in.onnx", "-o", f"kept.{extension}"))
    assert "--freeze-weights" in summary
    summary = opt("-O", "--freeze-weights", "--verify", f"kept.{extension}", "-o", "out.onnx")
    assert "--freeze-weights" not in summary
    assert op_counts("out.onnx") == {"Conv": 1}
    assert [value.name for value in onnx.load("out.onnx").graph.input] == ["x"]
    feed = {"x": np.float32(n.rng.normal(size=(1, 3, 6, 6)))}
    assert_close(*session("out.onnx").run(None, feed), *session("in.onnx").run(None, feed))
