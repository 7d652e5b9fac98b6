"""RNN, GRU and LSTM, ONNX Runtime's fused layers, and quantizing around a layer with no kernel."""

import numpy as np
import onnx
import onnxruntime
import pytest

from integer_networks import build, excitation, images, quality, quantize, reported
from judge import assert_close, load_json, op_counts, opt, run_on, seeds, session, snr_db

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def recurrent_layer(kind, rng, shape, layout=0, **attrs):
    """Each optional operand is there half of the time. Returns the input, with its batch second."""
    steps, batch, width = shape
    hidden, ways = int(rng.integers(1, 20)), 1 + (attrs.get("direction") == "bidirectional")
    rows = GATES[kind] * hidden
    given = {"W": (ways, rows, width), "R": (ways, rows, hidden), "B": (ways, 2 * rows), "L": batch}
    given["H"] = (ways, batch, hidden)
    given |= {"C": given["H"], "P": (ways, 3 * hidden)} if kind == "LSTM" else {}
    arrays = {name: np.float32(rng.normal(0, 0.4, size)) for name, size in given.items()}
    arrays["L"] = np.int32(rng.integers(1, steps + 1, batch))
    arrays = {name: x for name, x in arrays.items() if name in "WR" or rng.random() < 0.5}
    arrays = {
        name: x.swapaxes(0, 1) if layout and name in "HC" else x for name, x in arrays.items()
    }
    outputs = ["y", "h", "c"][: 2 + (kind == "LSTM")]
    operands = ["x", *(name if name in arrays else "" for name in given)]
    node = onnx.helper.make_node(
        kind, operands, outputs, hidden_size=hidden, layout=layout, **attrs
    )
    declare = onnx.helper.make_tensor_value_info
    graph = onnx.helper.make_graph(
        [node],
        "g",
        [declare("x", 1, [batch, steps, width] if layout else shape)],
        [declare(name, 1, None) for name in outputs],
        [onnx.numpy_helper.from_array(x, name) for name, x in arrays.items()],
    )
    opsets = [onnx.helper.make_opsetid("", 14)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), f"{layout}.onnx")
    return np.float32(rng.standard_normal(shape))


@pytest.mark.parametrize("seed", seeds(54))
def test_random_recurrent_layers(seed):
    kind = list(GATES)[seed % 3]
    attrs = {"direction": ["forward", "reverse", "bidirectional"][seed // 3 % 3]}
    attrs |= {"linear_before_reset": seed // 9 % 2} if kind == "GRU" else {}
    shape = np.random.default_rng(seed).integers(1, 7, 3).tolist()
    for layout in (0, 1):
        x = recurrent_layer(kind, np.random.default_rng(seed), shape, layout, **attrs)
    want = session("0.onnx").run(None, {"x": x})
    opt("-O", "--verify", "0.onnx", "-o", "0.json")
    steps_first, batch_first = run_on("0.json", {"x": x}), run_on("1.onnx", {"x": x.swapaxes(0, 1)})
    for name, expected in zip("yhc", want):
        assert_close(steps_first[name], expected)
        # ONNX Runtime has no kernel for the batch first.
        assert_close(batch_first[name], np.moveaxis(expected, -2, 0))


@pytest.mark.parametrize(
    "attrs", [{"clip": 1.0}, {"input_forget": 1}, {"activations": ["Sigmoid", "Relu", "Tanh"]}]
)
def test_unusual_cell_is_passed_through(attrs):
    x = recurrent_layer("LSTM", np.random.default_rng(0), [3, 2, 4], **attrs)
    opt("-O", "0.onnx", "-o", "out.json")
    assert "domain" in load_json("out.json")["layers"][0]
    opt("out.json", "-o", "out.onnx")
    np.testing.assert_array_equal(
        *(session(m).run(None, {"x": x})[0] for m in ("0.onnx", "out.onnx"))
    )


def test_recurrent_weights_that_do_not_fit_are_refused():
    recurrent_layer("GRU", np.random.default_rng(0), [3, 2, 4])
    model = onnx.load("0.onnx")
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_value = 5
    onnx.save(model, "0.onnx")
    assert "W is float32[1," in opt("0.onnx", code=1)


def test_layers_around_an_lstm_are_quantized():
    def crnn(n, x):
        y = n.op("Relu", n.conv(x, (6, 3, 3, 3)))
        y = n.op("Transpose", n.op("ReduceMax", y, axes=[2], keepdims=0), perm=[2, 0, 1])
        last = n.multi("LSTM", 2, y, n.random(1, 32, 6), n.random(1, 32, 8), hidden_size=8)[1]
        return n.op("MatMul", n.op("Squeeze", last, n.ints(0)), n.random(8, 5))

    build(crnn)
    quantize()
    assert [layer["type"] for layer in reported("layers") if "weight_bits" in layer] == [
        "IntConv",
        "IntDense",
    ]
    assert "LSTM" in [layer["type"] for layer in reported("float_layers")]
    assert quality() > 20


@pytest.mark.parametrize("flags", [[], ["--hard-swish", "--recover"]])
def test_layer_with_no_kernel_does_not_block_those_before_it(flags):
    def network(n, x):
        y = n.op("Einsum", excitation(n, x), equation="abcd->abdc")
        return n.conv(y, (3, 4, 1, 1))

    build(network)
    said = quantize(*flags, output="out.onnx")
    assert "the last values that can be compared have" in said
    assert sum("weight_bits" in layer for layer in reported("layers")) == 4
    assert any("no kernel" in layer["reason"] for layer in reported("float_layers"))
    x = images(32, seed=1)
    assert snr_db(*(session(m).run(None, {"x": x})[0] for m in ("out.onnx", "in.onnx"))) > 20


ACTIVATIONS = {
    "Relu": {},
    "Tanh": {},
    "Sigmoid": {},
    "LeakyRelu": {"alpha": 0.3},
    "HardSigmoid": {"alpha": 0.4, "beta": 0.3},
    "Elu": {"alpha": 0.7},
    "Selu": {"alpha": 1.1, "gamma": 0.6},
    "Clip": {},
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_what_onnx_runtime_fused_is_read_as_its_parts(activation):
    def network(n, x):
        def activate(y):
            bounds = [n.const(-0.2), n.const(0.7)] if activation == "Clip" else []
            return n.op(activation, y, *bounds, **ACTIVATIONS[activation])

        y = n.conv(activate(n.conv(x, (4, 3, 3, 3), bias=True, strides=[2, 1])), (2, 4, 1, 1))
        y = n.op("Flatten", n.op("Mul", y, n.op("Sigmoid", y)))
        return activate(n.op("Gemm", y, n.random(5, 64), n.random(5), transB=1, alpha=0.5))

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = "fused.onnx"
    x = images(3)
    want = onnxruntime.InferenceSession(build(network), options).run(None, {"x": x})[0]
    assert {"FusedConv", "FusedGemm"} & set(op_counts("fused.onnx")) and op_counts("fused.onnx")[
        "QuickGelu"
    ]
    opt("--verify", "fused.onnx", "-o", "out.onnx", "--report", "report.json")
    assert op_counts("out.onnx") == op_counts("in.onnx")
    assert load_json("report.json")["changes"] == []
    assert_close(session("out.onnx").run(None, {"x": x})[0], want)
    assert_close(next(iter(run_on("fused.onnx", {"x": x}).values())), want)
