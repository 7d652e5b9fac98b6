"""LRN, the group and Lp normalizations, TopK, GatherElements, GatherND, ScatterND, CumSum,
GridSample and NonMaxSuppression. ONNX Runtime judges them, or where it has no kernel ONNX's
reference implementation."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import operator_calls as make
from judge import (
    HAS_WEBGPU,
    SANITIZED,
    assert_close,
    assert_runs_like,
    assert_same_function,
    load_json,
    op_counts,
    opt,
    run,
    run_on,
    session,
)
from net import Net
from networks import save
from operator_calls import Calls, calls_of
from projects import QUICK_FLAGS, build, self_test

F, H, L = np.float32, np.float16, np.int64
NAN, INF = np.nan, np.inf
GPU = ["--device", "webgpu"]
on_gpu = pytest.mark.skipif(not HAS_WEBGPU, reason="this build has no WebGPU")
devices = pytest.mark.parametrize(
    "device", [pytest.param(["--threads", 2], id="cpu"), pytest.param(GPU, id="gpu", marks=on_gpu)]
)
PLANNED = [
    (add, opset)
    for add, opsets in {
        make.lrn: (7, 13),
        make.group_normalization: (18, 21),
        make.lp_normalization: (7, 22),
        make.top_k: (9, 10, 11, 24),
        make.gather_elements: (11,),
        make.gather_nd: (11, 13),
        make.scatter_nd: (11, 16, 18),
        make.cumsum: (11, 14),
        make.grid_sample: (16, 20, 22),
    }.items()
    for opset in opsets
]
SUPPRESSIONS = [(make.non_max_suppression, 10), (make.non_max_suppression, 11)]


def assert_outputs(n, want, *flags, model="in.onnx"):
    got = run_on(model, n.feed, *flags)
    for output, expected in zip(n.graph.output, want, strict=True):
        assert_close(got[output.name], expected, output.name)


def assert_like_runtime(n, *flags):
    assert_outputs(n, session(n.save()).run(None, n.feed), *flags)


def assert_like_reference(n, *flags):
    assert_outputs(n, ReferenceEvaluator(n.save()).run(None, n.feed), *flags)


def one_call(op, operands, attrs, opset=21, constant=False):
    """Its outputs are not typed, since ONNX's inference refuses some of these."""
    n = Calls(op, opset)
    names = [n.const(x, x.dtype) if constant else n.fed(x) for x in map(np.asarray, operands)]
    n.output(*n.multi(op, 2 if op == "TopK" else 1, *names, **attrs))
    opsets = [onnx.helper.make_opsetid("", opset)]
    onnx.save(onnx.helper.make_model(n.graph, opset_imports=opsets, ir_version=10), "in.onnx")
    return n


@pytest.mark.parametrize(("add", "opset"), PLANNED + SUPPRESSIONS)
def test_random_calls(add, opset):
    assert_like_runtime(calls_of(add, opset, 40), "--threads", 2)


@on_gpu
@pytest.mark.parametrize(("add", "opset"), dict(PLANNED).items())
def test_random_calls_on_gpu(add, opset):
    assert_like_runtime(calls_of(add, opset, 15, narrow=True), *GPU)


@pytest.mark.parametrize(("add", "opset"), PLANNED)
def test_constants_are_folded(add, opset):
    n = calls_of(add, opset, constant=True)
    opt("--simplify", n.save(), "-o", "out.onnx", "--verify")
    assert set(op_counts("out.onnx")) <= {"Identity"}
    for got, want in zip(session("out.onnx").run(None, {}), session("in.onnx").run(None, {})):
        assert_close(got, want)


@pytest.mark.parametrize(("add", "opset"), PLANNED + SUPPRESSIONS)
def test_through_ceras_json_and_back(add, opset):
    n = calls_of(add, opset, 4)
    want = session(n.save()).run(None, n.feed)
    opt("in.onnx", "-o", "known.json")
    model = load_json("known.json")
    assert not any("domain" in layer for layer in model["layers"])
    # Version 0.1.0 passed these layers through, with a domain and typed attributes.
    kinds = {int: "int", float: "float", str: "string"}
    for layer, node in zip(model["layers"], n.graph.node, strict=True):
        if node.op_type not in ("Slice", "Transpose", "Identity"):
            attrs = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
            attrs = {key: v.decode() if isinstance(v, bytes) else v for key, v in attrs.items()}
            layer.update(domain="ai.onnx", attrs={k: {kinds[type(v)]: v} for k, v in attrs.items()})
    Path("passed.json").write_text(json.dumps(model))
    assert_outputs(n, want, model="passed.json")
    for source in ("known.json", "passed.json"):
        opt(source, "-o", "out.onnx")
        for got, expected in zip(session("out.onnx").run(None, n.feed), want, strict=True):
            np.testing.assert_array_equal(got, expected)


@devices
def test_what_only_the_reference_computes(device):
    n = Calls("reference", 22, narrow=device == GPU)
    for rank in (2, 3, 4, 5):
        n.output(*make.lrn(n, rank, sizes=(2, 4, 6)), *make.lrn(n, rank, sizes=(3, 10**12)))
    for rank, mode in [(1, "nearest"), (1, "linear"), (1, "cubic"), (3, "cubic")]:
        n.output(*make.grid_sample(n, rank, mode, least=2))
    assert_like_reference(n, *device)


@devices
def test_scattered_mean(device):
    n = Calls("mean", 29, narrow=device == GPU)
    for _ in range(12):
        n.output(*make.scatter_nd(n, "mean"))
    # These sums overflow.
    extremes = [F([3e38, -3e38]), L([2**63 - 1, -(2**63)]), np.int8([127, -128])]
    for x in extremes if device != GPU else []:
        operands = map(n.fed, (x, L([[0], [1], [0], [1], [1]]), x[[0, 1, 0, 1, 0]]))
        n.output(n.op("ScatterND", *operands, reduction="mean"))
    assert_like_reference(n, *device)


@devices
def test_long_axes(device):
    """Long enough for several threads, and for more rounds than a shader's loop may take."""
    n = Calls("long", 18)
    size = 70_001
    x = n.fed(n.values([2, size], np.int32))
    n.output(n.op("CumSum", x, n.const(1, L), reverse=1), *n.multi("TopK", 2, x, n.ints(300)))
    rows = n.fed(n.rng.randint(5000, size=[size, 1]))
    sums = n.fed(n.values([5000, 2], np.int32))
    n.output(n.op("ScatterND", sums, rows, n.op("Transpose", x), reduction="add"))
    assert_like_runtime(n, *device)


@pytest.mark.parametrize(
    ("op", "operands", "attrs"),
    [
        ("TopK", [F([1, NAN, 3, -INF, 3, NAN, -0.0, 0, INF]), [9]], {}),
        ("TopK", [F([1, NAN, 3, -INF, 3, NAN, -0.0, 0, INF]), [8]], {"largest": 0}),
        ("TopK", [np.uint64([1, 2**63 + 1, 2**63, 0]), [3]], {}),
        ("TopK", [L([2**60, 2**60 + 1, -(2**63)]), [2]], {}),
        ("TopK", [H([[1, 4, 2], [6, 5, 7]]), [1]], {"axis": 0}),
        ("CumSum", [np.uint64([2**63, 5, 2**63]), 0], {}),
        ("CumSum", [np.int32([2**31 - 1, 1, 1]), -1], {}),
        ("CumSum", [H([[1, 2], [3, 4]]), 1], {"reverse": 1}),
        ("LRN", [H([[300, 500, 20, 700]])], {"size": 3}),
        ("LpNormalization", [H([[300, 400], [0, 0]])], {}),
        ("ScatterND", [[True, False], [[0], [1]], [True, True]], {"reduction": "add"}),
        ("ScatterND", [F([NAN, 1]), [[0], [1]], F([1, NAN])], {"reduction": "max"}),
        ("ScatterND", [F([1, 2]), [[0], [0]], F([3, 4])], {}),
        ("ScatterND", [F([1, 2]), np.zeros([0, 1], L), F([])], {}),
        ("ScatterND", [F([1, 2]), np.zeros([1, 0], L), F([[3, 4]])], {}),
        ("GatherND", [F([[1, 2]]), np.zeros([0, 1], L)], {}),
        ("GatherElements", [F([[1, 2]]), np.zeros([1, 0], L)], {"axis": 1}),
        ("NonMaxSuppression", [np.zeros([1, 0, 4], F), np.zeros([1, 2, 0], F), [5]], {}),
    ],
)
def test_edge_values(op, operands, attrs):
    n = one_call(op, operands, attrs)
    assert_outputs(n, ReferenceEvaluator("in.onnx").run(None, n.feed))


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_wild_points_read_nothing_but_the_image(mode, padding):
    grid = F([NAN, INF, -INF, 1e30, -1e30, 1e9]).repeat(2).reshape(1, 1, -1, 2)
    attrs = {"mode": mode, "padding_mode": padding}
    n = one_call("GridSample", [np.full([1, 1, 2, 3], 7, F), grid], attrs)
    assert_outputs(n, [np.full([1, 1, 1, 6], 0 if padding == "zeros" else 7, F)])


IMAGE = F(np.arange(12)).reshape(1, 2, 2, 3)
POINT = F([[[[0.3, -1.4]]]])
BOXES = F([[[0, 0, 1, 1], [0, 0, 2, 1]]])


@pytest.mark.parametrize(
    ("op", "operands", "attrs", "subject"),
    [
        ("LRN", [IMAGE], {"size": 2}, "an even size"),
        ("LRN", [IMAGE * 1e25], {"size": 3}, "huge"),
        ("GroupNormalization", [IMAGE * 1e25, F([1, 2]), F([3, 4])], {"num_groups": 1}, "huge"),
        ("GroupNormalization", [[[1.0, 2]], [1.0, 2], [3.0, 4]], {"num_groups": 1}, "precision"),
        ("LpNormalization", [F([[1, 2], [0, 0]])], {}, "norm"),
        ("LpNormalization", [F([1e-30, 1e-30])], {}, "norm"),
        ("LpNormalization", [F([3e38, 3e38])], {"p": 1}, "norm"),
        ("TopK", [F([1, 3, 3]), [2]], {}, "equal elements"),
        ("TopK", [L([5, 3, 3]), [2]], {}, "equal elements"),
        ("TopK", [F([1, NAN, 3]), [1]], {"largest": 0}, "not finite"),
        ("TopK", [F([1, 2, 3]), [2]], {"sorted": 0}, "unsorted"),
        ("ScatterND", [F([1, 2]), [[1], [-1]], F([3, 4])], {}, "twice"),
        ("ScatterND", [F([NAN, 2]), [[0]], F([3])], {"reduction": "min"}, "not finite"),
        ("CumSum", [H([2048, 1, 1]), 0], {}, "16-bit"),
        ("GridSample", [IMAGE, POINT], {"mode": "cubic", "padding_mode": "border"}, "border"),
        ("GridSample", [IMAGE, POINT * NAN], {}, "not finite"),
        ("GridSample", [IMAGE, POINT * 1e9], {}, "far outside"),
        ("GridSample", [IMAGE * 1e30, POINT], {}, "huge"),
        ("GridSample", [H(IMAGE), H(POINT)], {}, "16-bit"),
        ("GridSample", [IMAGE, F([[[[0, 1e-9]]]])], {"mode": "nearest"}, "halfway"),
    ],
)
def test_what_runtimes_disagree_on_is_not_folded(op, operands, attrs, subject):
    one_call(op, operands, attrs, constant=True)
    opt("--simplify", "in.onnx", "-o", "out.onnx", "--verify", "--report", "r.json")
    assert op_counts("out.onnx") == {op: 1}
    assert re.search(f'runtimes disagree on [^"]*{subject}', Path("r.json").read_text())


def test_suppression_is_not_folded():
    one_call("NonMaxSuppression", [BOXES, F([[[1, 2]]]), [2], F([0.5])], {}, constant=True)
    opt("-O", "in.onnx", "-o", "out.onnx", "--verify")
    assert op_counts("out.onnx") == {"NonMaxSuppression": 1}


def out_of_range(index):
    x = np.ones([2, 3], F)
    yield "GatherElements", [x, [[0, index]]], {"axis": 1}
    yield "GatherND", [x, [[0, 0], [0, index]]], {}  # Inside the array, but outside its axis.
    yield "GatherND", [x, [[0], [index]]], {"batch_dims": 1}
    yield "ScatterND", [x, [[1, index]], F([5])], {}


@pytest.mark.parametrize("index", [3, -4, 2**62, -(2**63)])
def test_index_out_of_range(index):
    for op, operands, attrs in out_of_range(index):
        np.savez("feed.npz", **one_call(op, operands, attrs).feed)
        text = run("in.onnx", "-i", "feed.npz", "--threads", 2, code=1)
        assert f"({op}): index {index} is outside an axis of 3" in text
        one_call(op, operands, attrs, constant=True)
        opt("-O", "in.onnx", "-o", "out.onnx")
        assert op_counts("out.onnx") == {op: 1}


@on_gpu
def test_index_out_of_range_on_gpu():
    for op, operands, attrs in out_of_range(3):
        np.savez("feed.npz", **one_call(op, operands, attrs).feed)
        assert "an index is outside its axis" in run("in.onnx", "-i", "feed.npz", *GPU, code=1)


@pytest.mark.parametrize(
    ("op", "operands", "attrs", "message"),
    [
        ("LRN", [IMAGE], {"size": 0}, "size is 0"),
        ("LRN", [F([1])], {"size": 3}, "batch and channel axes"),
        ("GroupNormalization", [IMAGE, F([1, 2]), F([1, 2])], {"num_groups": 0}, "must divide"),
        ("GroupNormalization", [IMAGE, F([1, 2]), F([1, 2])], {"num_groups": 3}, "must divide"),
        ("GroupNormalization", [IMAGE, F([1, 2, 3]), F([1, 2])], {"num_groups": 2}, "each channel"),
        ("LpNormalization", [IMAGE], {"axis": 4}, "axis 4 is out of range"),
        ("LpNormalization", [IMAGE], {"p": 3}, "no kernel"),
        ("TopK", [IMAGE, [4]], {}, "k is 4, but the axis has 3 elements"),
        ("TopK", [IMAGE, [-1]], {}, "k is -1"),
        ("TopK", [IMAGE, [1, 1]], {}, "'k' must be one number"),
        ("GatherElements", [IMAGE, [0]], {}, "must have rank 4"),
        ("GatherElements", [F([[1, 2]]), [[0], [0]]], {"axis": 1}, "larger than the input"),
        ("GatherND", [F([1, 2]), [0, 0]], {}, "more axes than the input"),
        ("GatherND", [F([1, 2]), 0], {}, "scalar"),
        ("GatherND", [IMAGE, [[0]]], {"batch_dims": 2}, "batch_dims is 2"),
        ("GatherND", [IMAGE, [[0], [0]]], {"batch_dims": 1}, "batch axes"),
        ("ScatterND", [F([1, 2]), [[0]], F([1, 2])], {}, "the updates must be float32[1]"),
        ("CumSum", [IMAGE, 4], {}, "axis 4 is out of range"),
        ("CumSum", [IMAGE, [0, 1]], {}, "'axis' must be one number"),
        ("GridSample", [IMAGE, POINT[0]], {}, "the grid must have rank 4"),
        ("GridSample", [IMAGE, POINT[..., :1]], {}, "coordinates"),
        ("GridSample", [IMAGE, POINT.repeat(2, 0)], {}, "batches"),
        ("GridSample", [IMAGE[..., :0], POINT], {}, "is empty"),
        ("GridSample", [IMAGE, POINT], {"mode": "bilinear"}, "no kernel"),
        ("NonMaxSuppression", [BOXES, F([[[1]]]), [1]], {}, "numbers of boxes and of scores"),
        ("NonMaxSuppression", [BOXES[..., :3], F([[[1, 2]]]), [1]], {}, "coordinates"),
        ("NonMaxSuppression", [BOXES, F([[[1, 2]]]), [1, 2]], {}, "must be one number"),
    ],
)
def test_impossible_call(op, operands, attrs, message):
    np.savez("feed.npz", **one_call(op, operands, attrs).feed)
    assert message in run("in.onnx", "-i", "feed.npz", code=1)


@pytest.mark.skipif(SANITIZED, reason="the plain build's tests compile the same code")
def test_emitted_code():
    n = Calls("emitted", 22, narrow=True)
    for add in dict(PLANNED):
        for _ in range(3):
            n.output(*add(n))
    np.savez("samples.npz", **{name: np.stack([x, x]) for name, x in n.feed.items()})
    opt(n.save(), "--emit-cpp", "generated", "--samples", "samples.npz")
    build("generated", *QUICK_FLAGS)
    self_test("generated", "--threads", 2, "--save", "y")
    for i, want in enumerate(session("in.onnx").run(None, n.feed)):
        assert_close(np.fromfile(f"generated/y{i}.bin", want.dtype).reshape(want.shape), want)


def detector(threshold, dtype=F, most=20):
    """As exporters append NonMaxSuppression: each row of the result is a box and its score."""
    n = Net(f"detector{threshold}", dtype=dtype)
    x = n.op("Relu", n.conv_bn(n.input(1, 3, 16, 16), (8, 3, 3, 3)))
    head = n.op("Reshape", n.conv_bn(x, (7, 8, 1, 1)), n.ints(1, 7, -1))
    head = n.op("Cast", n.op("Sigmoid", head), to=onnx.TensorProto.FLOAT)
    boxes, scores = n.multi("Split", 2, head, n.ints(4, 3), axis=1)
    boxes = n.op("Transpose", boxes, perm=[0, 2, 1])
    limits = n.ints(most), n.const([0.9], F), n.const([threshold], F)
    selected = n.op("NonMaxSuppression", boxes, scores, *limits)
    places = n.op("Gather", selected, n.ints(0, 2), axis=1)
    confidence = n.op("Unsqueeze", n.op("GatherND", scores, selected), n.ints(1))
    rows = n.op("Concat", n.op("GatherND", boxes, places), confidence, axis=1)
    labels = n.op("Reshape", n.op("Slice", selected, n.ints(1), n.ints(2), n.ints(1)), n.ints(-1))
    count = n.op("Min", n.op("Shape", labels), n.ints(5))
    _, best = n.multi("TopK", 2, n.op("Squeeze", confidence, n.ints(1)), count)
    return save(n, rows, labels, n.op("Gather", rows, best))


@pytest.mark.parametrize("threshold", [0.5, 1.0])
def test_detector(threshold):
    opt("-O", detector(threshold), "-o", "out.onnx", "--verify", "--report", "r.json")
    assert load_json("r.json")["verification"]["status"] == "passed"
    assert "BatchNormalization" not in op_counts("out.onnx")
    assert_same_function("in.onnx", "out.onnx")
    got = assert_runs_like("in.onnx", "out.onnx")
    assert all((len(y) > 0) == (threshold < 1) for y in got.values())
    message = "(NonMaxSuppression): the shape of its result depends on the values of an input"
    assert message in opt("in.onnx", "--emit-cpp", "generated", code=1)
    assert not HAS_WEBGPU or "only on --device cpu" in run("in.onnx", *GPU, code=1)


@pytest.mark.parametrize("threshold", [0.3, 0.4, 0.5])
def test_rounding_may_tip_a_selection(threshold):
    """Fused float16 weights move the scores by more than neighbours in the ranking are apart."""
    opt("-O", detector(threshold, H, most=200), "-o", "out.onnx", "--verify", "--report", "r.json")
    assert load_json("r.json")["verification"]["status"] == "passed"
    assert "BatchNormalization" not in op_counts("out.onnx")


@pytest.mark.parametrize(
    ("op", "operand"), [("TopK", [0]), ("TopK", [2]), ("CumSum", 1), ("CumSum", -1)]
)
def test_count_or_axis_from_an_input(op, operand):
    n = one_call(op, [IMAGE, operand], {})
    assert_outputs(n, session("in.onnx").run(None, n.feed))
    opt("-O", "in.onnx", "--verify", "--report", "r.json")
    assert load_json("r.json")["verification"]["status"] == "passed"
    assert "depends on the values of an input" in opt("in.onnx", "--emit-cpp", "generated", code=1)
