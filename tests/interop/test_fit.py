"""--fit and the rules that follow a unit's limits, judged by ONNX Runtime."""

import json
from pathlib import Path

import numpy as np
import pytest

from circuits import ENGINE, assert_exact, multiples, placement_of, target, types_on
from integer_networks import quality, quantize, swish
from judge import load_json, op_counts, opt, seeds
from net import Net
from networks import save

RATES = {"clock_mhz": 100, "transfer_mb_s": 1000, "cpu_macs_per_s": 1e9}


def one_conv(shape, size=(12, 11), batch=2, opset=17, **attrs):
    n = Net("one", opset)
    x = n.input(batch, shape[1] * attrs.get("group", 1), *size)
    return save(n, n.op("Relu", n.conv(x, shape, bias=True, **attrs)))


@pytest.mark.parametrize(
    ("rule", "shape", "attrs", "counts"),
    [
        ("grouped-as-dense", (6, 2, 3, 3), {"group": 3}, {}),
        ("grouped-as-dense", (10, 1, 3, 3), {"group": 5}, {}),
        (
            "grouped-as-blocks",
            (300, 1, 3, 3),
            {"group": 300},
            {"Conv": 3, "Relu": 3, "Slice": 3, "Concat": 1},
        ),
        (
            "grouped-as-blocks",
            (35, 60, 3, 3),
            {"group": 5},
            {"Conv": 3, "Relu": 3, "Slice": 3, "Concat": 1},
        ),
        (
            "kernel-by-stacking",
            (4, 3, 7, 7),
            {"strides": [2, 2]},
            {"Pad": 1, "Slice": 9, "Concat": 1},
        ),
        ("kernel-by-stacking", (4, 3, 2, 2), {}, {}),
        ("kernel-by-stacking", (4, 3, 1, 5), {}, {"Pad": 1, "Slice": 2, "Concat": 1}),
        ("kernel-as-sum", (4, 3, 5, 5), {}, {"Conv": 4, "Add": 3}),
        ("kernel-as-sum", (4, 1, 5, 5), {"group": 4}, {"Conv": 4, "Add": 3}),
        ("stride-by-phases", (4, 3, 1, 1), {"strides": [2, 2]}, {"Slice": 1}),
        (
            "stride-by-phases",
            (4, 3, 3, 3),
            {"strides": [2, 2]},
            {"Pad": 1, "Slice": 4, "Concat": 1},
        ),
        ("stride-by-subsampling", (4, 3, 3, 3), {"strides": [2, 3]}, {"Slice": 1}),
        ("split-channels", (600, 2, 1, 1), {}, {"Conv": 3, "Relu": 3, "Concat": 1}),
        ("split-channels", (2, 300, 3, 3), {}, {"Conv": 2, "Slice": 2, "Add": 1}),
        (
            "split-channels",
            (300, 1, 3, 3),
            {"group": 300},
            {"Conv": 2, "Relu": 2, "Slice": 2, "Concat": 1},
        ),
        ("pad-channels", (5, 3, 3, 3), {}, {"Pad": 1, "Slice": 1}),
    ],
)
def test_rule_by_name(rule, shape, attrs, counts):
    one_conv(shape, batch="n", **attrs)
    opt("--rules", rule, "in.onnx", "-o", "out.json", "--verify")
    assert_exact([{"x": [2, shape[1] * attrs.get("group", 1), 12, 11]}])
    assert op_counts("out.onnx") == {"Conv": 1, "Relu": 1, **counts}
    assert "matches nothing" in opt("--rules", rule, one_conv((8, 8, 3, 3)), "--quiet")


@pytest.mark.parametrize(
    ("shape", "size", "attrs"),
    [
        ((2, 2, 5, 5), ("h", 9), {}),
        ((2, 1, 5, 5), (9, 9), {"group": 2}),
        ((2, 2, 31, 31), (9, 9), {}),
    ],
)
def test_what_cannot_be_stacked(shape, size, attrs):
    one_conv(shape, size, **attrs)
    unit = target({"kernel": [3]})
    assert "matches nothing" in opt("--rules", "kernel-by-stacking", "in.onnx", *unit)


@pytest.mark.parametrize("seed", seeds(60))
def test_random_conv_on_a_random_unit(seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    rank, groups = pick(2, 2, 2, 1), pick(1, 1, 2, 5)
    kernel = [pick(1, 2, 3, 4, 5, 7) for _ in range(rank)]
    one_conv(
        (groups * pick(1, 3, 9), pick(1, 2, 7), *kernel),
        [int(rng.integers(14, 20)) for _ in kernel],
        opset=pick(11, 17),
        group=groups,
        strides=[pick(1, 2, 3) for _ in kernel],
        dilations=[pick(1, 1, 2) for _ in kernel],
        pads=[int(rng.integers(k)) for k in kernel * 2],
    )
    unit = ENGINE | {"kernel": pick([1, 3], [3], [1], {"max": 2}), "stride": pick([1], [1, 2])}
    unit |= pick({}, multiples(4), {"out_channels": {"max": 16}}) | pick({}, {}, {"pad": [0]})
    assert placement_of(*target(unit), "--fit")["mac_share"] == 1
    assert_exact()


@pytest.mark.parametrize(
    ("channels", "rule"), [(256, "grouped-as-dense"), (640, "grouped-as-blocks")]
)
def test_wide_depthwise_layer_gets_few_zeros(channels, rule):
    one_conv((channels, 1, 3, 3), (5, 5), group=channels)
    placement = placement_of("--target", "int8-engine", "--fit")
    assert (placement["mac_share"], placement["fitted"]) == (1, {rule: 1})
    assert_exact()


def test_wide_depthwise_layer_with_a_large_kernel_gets_few_zeros_and_no_split_sum():
    one_conv((1152, 1, 5, 5), (5, 5), batch=1, group=1152)
    placement = placement_of("--target", "int8-engine", "--fit")
    assert placement["mac_share"] == 1
    assert placement["fitted"] == {"grouped-as-blocks": 1, "kernel-by-stacking": 9}
    assert_exact()


def narrow_network(n, x):
    y = n.op("Relu", n.conv(x, (6, 3, 3, 3), bias=True))
    z = n.op("MaxPool", n.conv(y, (6, 1, 3, 3), group=6), kernel_shape=[3, 3], pads=[1] * 4)
    y = n.op("Relu", n.add(n.conv(n.op("Mul", z, n.random(6, 1, 1)), (6, 6, 1, 1)), y))
    gate = n.op("Sigmoid", n.conv(n.op("GlobalAveragePool", y), (6, 6, 1, 1)))
    y = n.op("Concat", n.op("Mul", y, gate), n.conv(y, (5, 6, 1, 1)), axis=1)
    y = n.conv(n.op("Resize", y, "", n.const([1, 1, 2, 2])), (12, 11, 3, 3))
    return n.op("Gemm", n.op("Flatten", n.op("GlobalAveragePool", y)), n.random(12, 5), n.random(5))


def build(network, batch=1):
    n = Net(network.__name__)
    return save(n, network(n, n.input(batch, 3, 8, 8)))


@pytest.mark.parametrize("dense", [[], ["Dense", "Gemm"]])
def test_padding_is_carried_through_the_network(dense):
    build(narrow_network)
    unit = ENGINE | multiples(8) | {"op": ["Conv", *dense], "group": [1, "depthwise"]}
    unit = {key: value for key, value in unit.items() if not dense or key not in ENGINE}
    placement = placement_of("-O", *target(unit), "--fit", "--verify")
    assert placement["mac_share"] == 1
    assert_exact()
    counts = op_counts("out.onnx")
    assert (counts["Pad"], counts["Slice"], counts["Gather"]) == (1, 1, 0)


def test_padding_stops_before_what_may_not_stay_finite():
    n = Net("logarithm")
    y = n.op("Log", n.op("Abs", n.conv(n.input(1, 8, 4, 4), (5, 8, 1, 1))))
    save(n, n.conv(y, (8, 5, 1, 1)))
    assert types_on(placement_of(*target(multiples(8)), "--fit"), "cpu") == dict.fromkeys(
        ["Slice", "Abs", "Log", "Pad"], 1
    )
    assert_exact()


def test_rules_that_help_only_together():
    n = Net("together")
    save(n, n.op("Gemm", n.input(1, 30), n.random(30, 20)))
    unit = target({"kernel": [3], **multiples(8)})
    assert placement_of(*unit)["layers"][0]["hint"] == "gemm-as-conv"
    placement = placement_of(*unit, "--fit")
    (choice,) = placement["fit"]["choices"]
    assert choice["rules"] == ["gemm-as-conv", "conv1x1-as-3x3", "pad-channels"]
    assert (choice["before"]["cpu_macs"], choice["after"]["cpu_macs"]) == (600, 0)
    assert_exact()
    assert "not gemm-as-conv, then kernel-by-stacking" in opt(
        "in.onnx", *unit, "--fit", "--explain"
    )


def test_fewest_bytes_cross():
    n = Net("joined")
    x = n.input(1, 4, 6, 6)
    joined = n.op("Concat", *(n.conv(x, (4, 4, 1, 1)) for _ in range(3)), axis=1)
    save(n, *(n.conv(joined, (2, 12, 3, 3), bias=True) for _ in range(2)))
    placement = placement_of(*target(ENGINE), "--fit", "--require-target")
    assert placement["transfer_bytes"] == 4 * 36 * (4 + 2 + 2)
    assert_exact()
    # With no Add on the circuit, the partial sums would cross.
    n = Net("wide")
    x = n.input(1, 4, 6, 6)
    save(n, n.conv(n.op("Concat", x, n.conv(x, (4, 4, 1, 1)), axis=1), (32, 8, 1, 1)))
    assert placement_of(*target({}), "--fit")["fitted"] == {}


def test_with_rates_only_what_saves_time_moves():
    n = Net("timed")
    x = n.conv(n.input(1, 8, 16, 16), (8, 1, 3, 3), group=8)
    save(n, n.conv(n.conv(x, (512, 8, 1, 1)), (512, 1, 3, 3), group=512))
    assert placement_of(*target(ENGINE), "--fit")["fitted"] == {"grouped-as-dense": 2}
    unit = target(ENGINE | {"macs_per_cycle": 200}, **RATES)
    placement = placement_of(*unit, "--fit")
    assert [layer["unit"] for layer in placement["layers"]] == ["cpu", "engine", "cpu"]
    circuit, bus = 256 * 8 * 512, 4 * (256 * (8 + 512) + 8 * 512)
    # Each image changes its layout before and after a depthwise layer, at one MAC an element.
    cpu = 256 * (8 + 512) * (9 + 2)
    total = circuit / 2e7 + bus / 1e6 + cpu / 1e6
    assert placement["estimate"]["total_ms"] == pytest.approx(total, 1e-5)
    assert placement["fit"]["after"]["ms"] == pytest.approx(total, 1e-5)
    assert types_on(placement_of(*unit, "--fit", "--require-target"), "engine")["Conv2D"] >= 3


@pytest.mark.parametrize(("then", "applied"), [(["Relu"], {"clip": 1}), (["Tanh"], {})])
def test_users_rule_is_used_where_it_pays(then, applied):
    n = Net("own")
    save(n, n.op("Max", n.conv(n.input(1, 4, 6, 6), (4, 4, 3, 3)), n.const(0)))
    rule = {"name": "clip", "match": "Max(x, 0)", "replace": "Relu(x)"}
    Path("rules.json").write_text(json.dumps({"rules": [rule]}))
    unit = target({"then": [[], then]})
    assert placement_of(*unit, "--fit", "--fit-rules", "rules.json")["fitted"] == applied
    Path("rules.json").write_text(json.dumps({"rules": [rule | {"replace": then[0] + "(x)"}]}))
    opt("in.onnx", *unit, "--fit", "--fit-rules", "rules.json", code=0 if applied else 3)


def test_users_rule_matches_what_the_library_made():
    n = Net("after")
    save(n, n.op("Gemm", n.input(1, 4), n.random(4, 4)))
    rule = {"name": "mine", "match": "Conv(x, w, kernel_shape=[1, 1])", "fuse": "Pointwise"}
    Path("rules.json").write_text(json.dumps({"rules": [rule]}))
    placement = placement_of("--rules", "rules.json", *target({"op": "Pointwise"}), "--fit")
    assert placement["fitted"] == {"gemm-as-conv": 1, "mine": 1}


def test_layers_that_are_meant_for_the_cpu():
    n = Net("meant")
    y = n.conv(n.conv(n.input(1, 4, 8, 8), (4, 4, 5, 5)), (4, 4, 3, 3))
    y = n.op("Softmax", y)
    for node, name in zip(n.graph.node, ["stem", "body", "head/softmax"]):
        node.name = name
    save(n, y)
    flags = "--fit", "--require-target"
    placement = placement_of(*target(ENGINE, cpu=["stem", "head/*"]), *flags)
    assert placement["fitted"] == {}
    assert [layer.get("intended") for layer in placement["layers"]] == [True, None, True]
    text = opt("in.onnx", *target(ENGINE, cpu=["stem", "haed"]), *flags, code=4)
    assert "1 layer left on the CPU, first 'head/softmax'" in text
    assert "'haed', which names no layer" in text


def swishes(n, x):
    y = swish(n, n.conv(x, (6, 3, 5, 5), bias=True))
    y = swish(n, n.conv(swish(n, n.conv(y, (6, 1, 3, 3), group=6)), (20, 6, 3, 3), strides=[2, 2]))
    return n.conv(y, (5, 20, 1, 1))


@pytest.mark.parametrize("limits", [multiples(8), {"out_channels": {"max": 8}, "stride": [1]}])
def test_fitting_costs_no_accuracy(limits):
    """The quantizer must still see Swish behind each Hard-Swish that a rule has moved."""
    build(swishes, "n")
    quantize("--hard-swish", count=256)
    plain = quality()
    quantize("--hard-swish", "--fit", *target(ENGINE | limits), count=256)
    assert load_json("report.json")["placement"]["mac_share"] == 1
    assert quality() > plain - 1.5


@pytest.mark.parametrize(
    ("arithmetic", "flags", "reason"),
    [
        ({"rounding": "floor"}, [], "it rounds floor, and the target's arithmetic half_up"),
        ("int16", [], "it has 16 bits"),
        ("int8", [], "it has a zero point"),
        (
            {"zero_points": False},
            [],
            "it has a multiplier, and the target's arithmetic only shifts",
        ),
        ("int8-shift", ["--keep-float", "stem"], "it stays in float"),
    ],
)
def test_a_unit_takes_only_what_its_arithmetic_computes(arithmetic, flags, reason):
    n = Net("other")
    y = n.conv(n.op("Relu", n.conv(n.input("n", 3, 8, 8), (4, 3, 3, 3))), (4, 4, 1, 1))
    n.graph.node[0].name = "stem"
    save(n, y)
    if "rounding" in arithmetic:
        arithmetic = {**arithmetic, "zero_points": False}
    quantize(*target({}, arithmetic="int8-shift"), *flags, arithmetic=arithmetic)
    layers = load_json("report.json")["placement"]["layers"]
    assert reason in next(layer["reason"] for layer in layers if layer["name"] == "stem")
    assert "give it the float model" in opt("out.json", "--target", "target.json", "--fit")


def test_reason_names_the_function_of_a_table():
    build(swishes, "n")
    quantize(*target(ENGINE))
    reasons = {layer.get("reason") for layer in load_json("report.json")["placement"]["layers"]}
    assert "no unit runs a table of swish; 'Table' in a unit's 'then' allows any" in reasons


def test_a_sum_is_not_split_for_traffic_alone_if_its_parts_will_be_rounded():
    n = Net("joined")
    x = n.input("n", 3, 8, 8)
    parts = [n.op("Relu", n.conv(x, (32, 3, 3, 3))) for _ in range(2)]
    save(n, n.conv(n.op("Concat", *parts, axis=1), (4, 64, 1, 1)))
    flags = ["--fit", *target(ENGINE)]
    assert placement_of(*flags)["fitted"] == {"concat-conv-as-sum": 1}
    quantize(*flags)
    assert load_json("report.json")["placement"]["fitted"] == {}


def test_summary_counts_like_layers_that_a_rule_made():
    one_conv((4, 3, 11, 11))
    flags = ["in.onnx", "--rules", "kernel-by-stacking", *target(ENGINE), "--report", "report.json"]
    summary = opt(*flags)
    assert types_on(load_json("report.json")["placement"], "cpu")["Slice"] == 16
    assert summary.count("CPU, no unit runs Slice") == 10
    assert "and 6 more, since no unit runs Slice" in summary
