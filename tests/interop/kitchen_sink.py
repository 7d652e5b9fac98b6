"""One ONNX model with everything that a converter could lose."""

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, helper, numpy_helper


def tensors():
    rng = np.random.default_rng(0)
    floats = np.float32([0, -0.0, np.nan, np.inf, -np.inf, 1e-45, 3.4028235e38, 7.038531e-26, 0.1])
    arrays = {
        "floats": floats,
        "nan_payload": np.uint32([0x7FC12345, 0xFFC00000]).view(np.float32),
        "doubles": rng.standard_normal((2, 3)),
        "halves": rng.standard_normal(5).astype(np.float16),
        "int64s": np.int64([-(2**63), 2**63 - 1, 2**53 + 1]),
        "uint64s": np.uint64([2**64 - 1]),
        "int8s": np.arange(-128, 128, 16, dtype=np.int8),
        "bools": np.array([True, False] * 5),
        "complex": np.complex64([1 + 2j]),
        "empty": np.zeros((0, 3), np.float32),
        "__metadata__": np.float32([1, 2, 3]),
        "重み": np.float32([4, 5]),
    }
    yield from (numpy_helper.from_array(array, name) for name, array in arrays.items())
    yield helper.make_tensor("texts", TensorProto.STRING, [2], [b'a\n"b', b"\xff"])
    yield helper.make_tensor("nibbles", TensorProto.INT4, [3], [-8, 7, 1])
    yield helper.make_tensor("typed_floats", TensorProto.FLOAT, [2], [1.5, -2])
    yield helper.make_tensor("typed_halves", TensorProto.BFLOAT16, [2], [1.5, -2])
    yield helper.make_tensor("typed_shorts", TensorProto.INT16, [2], [-3, 4])


def kitchen_sink():
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", None, 3], "the input")
    x.type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    items = helper.make_tensor_sequence_value_info("items", TensorProto.FLOAT, [2])
    gain = helper.make_tensor_value_info("gain", TensorProto.FLOAT, [3])
    stored = [numpy_helper.from_array(np.float32([1, 2, 3]), "gain"), *tensors()]
    stored[1].doc_string = "odd numbers"

    def body(name):
        result = helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
        weight = numpy_helper.from_array(np.float32([7, 8, 9]), "inner")
        node = helper.make_node("Add", ["scaled", "inner"], [name], name)
        return helper.make_graph([node], name, [], [result], [weight])

    unknown = helper.make_node(
        "Mystery",
        ["scaled", "", "items", *(tensor.name for tensor in stored[1:]), ""],
        ["mystery", "", "spare"],
        'myst"ery\\',
        doc_string="line one\nline two",
        domain="com.example",
        count=3,
        whole_float=3.0,
        not_a_number=float("nan"),
        raw=b"\xfe\xff",
        ints=[1, -2],
        floats=[1.0, 0.1],
        strings=["a", "語"],
        table=numpy_helper.from_array(np.arange(12, dtype=np.float32), "named"),
        tables=[numpy_helper.from_array(np.int32([1]))],
        element=items.type,
        single=body("one"),
        several=[body("two"), body("three")],
    )
    unknown.attribute.append(helper.make_attribute("none", [], attr_type=AttributeProto.INTS))
    unknown.attribute[0].doc_string = "how many"
    helper.set_metadata_props(unknown, {"source": "net.py:12"})

    leaky = helper.make_node("LeakyRelu", ["a"], ["b"], "leaky")
    leaky.attribute.append(helper.make_attribute_ref("alpha", AttributeProto.FLOAT))
    leaky.attribute[0].ref_attr_name = "slope"
    standard = helper.make_opsetid("", 21)
    function = helper.make_function(
        "local", "Act", ["a"], ["b"], [leaky], [standard], ["slope"], doc_string="f", overload="v2"
    )
    nodes = [
        helper.make_node("Mul", ["x", "gain"], ["scaled"], "scale"),
        unknown,
        helper.make_node(
            "Act", ["mystery"], ["y"], "call", domain="local", overload="v2", slope=0.5
        ),
    ]
    graph = helper.make_graph(
        nodes,
        "sink",
        [x, items, gain],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["rows", 3])],
        stored,
        doc_string="the graph",
        value_info=[helper.make_tensor_value_info("mystery", TensorProto.FLOAT, ["rows", 3])],
    )
    graph.quantization_annotation.add(tensor_name="scaled")
    others = [helper.make_opsetid("com.example", 2), helper.make_opsetid("local", 1)]
    model = helper.make_model(
        graph,
        opset_imports=[standard, *others],
        functions=[function],
        ir_version=10,
        producer_name="sink",
        producer_version="1.0",
        domain="org.example",
        model_version=7,
        doc_string="the model",
    )
    helper.set_metadata_props(model, {"z": "last", "a": "first"})
    unknown_field = b"\x9a\x06\x05later"  # Field 99.
    return onnx.ModelProto.FromString(model.SerializeToString() + unknown_field)


def canonical(model):
    """The bytes of `model`, with attributes sorted and each tensor stored as raw data."""

    def raw(tensor):
        if tensor.data_type != TensorProto.STRING:
            fresh = numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name)
            if tensor.doc_string:
                fresh.doc_string = tensor.doc_string
            tensor.CopyFrom(fresh)

    for tensor in model.graph.initializer:
        raw(tensor)
    for node in model.graph.node:
        node.attribute.sort(key=lambda attribute: attribute.name)
    return model.SerializeToString(deterministic=True)
