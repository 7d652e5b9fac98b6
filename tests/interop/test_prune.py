"""--prune. ONNX Runtime judges the results, and planted channels show what must go first."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.numpy_helper import to_array

from judge import ROOT, load_json, op_counts, opt, seeds, session, snr_db
from net import Net

DIGITS = ROOT / "examples/digits"
DIGITS_DATA = ["--calibration", DIGITS / "calibration.npz", "--samples", DIGITS / "samples.npz"]
ULTRA96 = ROOT / "examples/ultra96/target.json"
SIDE = 6


class Planter:
    """Grows a graph in which each block has channels that are dead, or copies of others."""

    def __init__(self, seed, opset=None):
        self.rng = np.random.RandomState(seed)
        self.n = Net(f"planted{seed}", opset or self.pick(11, 13, 17, 21))
        self.expected = {}

    def pick(self, *choices):
        return choices[self.rng.randint(len(choices))]

    def conv(self, x, inputs, outputs, dead=(), copy=None, group=1, kernel=None):
        """Its dead channels are 0. Channel `copy` is twice channel 0."""
        kernel = kernel or self.pick(1, 3)
        shape = (outputs, inputs // group, kernel, kernel)
        weight = self.rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        bias = self.rng.uniform(0.1, 0.4, outputs)
        weight[list(dead)] = bias[list(dead)] = 0
        if copy:
            weight[copy], bias[copy] = 2 * weight[0], 2 * bias[0]
        name = f"conv{len(self.expected)}"
        self.expected[name] = outputs - len(dead) - bool(copy)
        operands = [x, self.n.const(weight), self.n.const(bias)]
        y = self.n.op("Conv", *operands, pads=[kernel // 2] * 4, group=group)
        self.n.graph.node[-1].name = name
        return y

    def some(self, count):
        return self.rng.choice(np.arange(2, count), self.pick(1, 2), replace=False)

    def act(self, x):
        return self.n.op("LeakyRelu", x, alpha=0.3)

    def plain(self, x, c):
        return self.act(self.conv(x, c, 8, self.some(8), copy=1)), 8

    def normalized(self, x, c):
        dead = self.some(8)
        scale, shift, mean, variance = self.rng.uniform(0.5, 1.5, (4, 8))
        shift[dead] = mean[dead] = 0
        parameters = map(self.n.const, (scale, shift, mean, variance))
        y = self.n.op("BatchNormalization", self.conv(x, c, 8, dead), *parameters)
        return self.n.op("Tanh", y), 8

    def residual(self, x, c):
        dead = self.some(8)
        x = self.act(self.conv(x, c, 8, dead))
        return self.act(self.n.add(x, self.conv(*self.plain(x, 8), 8, dead))), 8

    def concatenated(self, x, c):
        return self.n.op("Concat", self.plain(x, c)[0], self.plain(x, c)[0], axis=1), 16

    def split(self, x, c):
        y = self.act(self.conv(x, c, 10, [self.pick(1, 2, 3), self.pick(5, 7)]))
        sizes = ([self.n.ints(4, 6)], {}) if self.n.opset >= 13 else ([], {"split": [4, 6]})
        first, second = self.n.multi("Split", 2, y, *sizes[0], axis=1, **sizes[1])
        return self.n.op("Concat", second, self.n.op("Tanh", first), axis=1), 10

    def sliced(self, x, c):
        y = self.act(self.conv(x, c, 10, [self.pick(2, 3), self.pick(5, 6)]))
        parts = [self.n.op("Slice", y, *map(self.n.ints, (first, 10, 1, 2))) for first in (1, 0)]
        return self.n.op("Concat", *parts, axis=1), 10

    def padded(self, x, c):
        dead = self.some(6)
        y = self.act(self.conv(x, c, 6, dead))
        shortcut = self.n.op("Pad", y, self.n.ints(0, 2, 0, 0, 0, 2, 0, 0))
        return self.act(self.n.add(shortcut, self.conv(y, 6, 10, [0, *(dead + 2)]))), 10

    def depthwise(self, x, c):
        dead = self.some(8)
        y = self.act(self.conv(x, c, 8, dead))
        return self.act(self.conv(y, 8, 8, dead, group=8, kernel=3)), 8

    def grouped(self, x, c):
        first, second = self.some(5), self.some(6)
        y = self.act(self.conv(x, c, 10, [*first, *(first + 5)]))
        return self.act(self.conv(y, 10, 12, [*second, *(second + 6)], group=2, kernel=3)), 12

    def excited(self, x, c):
        dead = self.some(8)
        y = self.act(self.conv(x, c, 8, dead))
        mean = self.n.op("GlobalMaxPool", y)
        squeezed = self.act(self.conv(mean, 8, 3, [1], kernel=1))
        return self.n.op(
            "Mul", y, self.n.op("Sigmoid", self.conv(squeezed, 3, 8, dead, kernel=1))
        ), 8

    BLOCKS = (plain, normalized, residual, concatenated, split, sliced, padded, depthwise, grouped,
              excited)  # fmt: skip

    def model(self, blocks):
        n = self.n
        x, c = n.input(self.pick(1, "batch"), 12, SIDE, SIDE), 12
        for block in blocks:
            x, c = block(self, x, c)
        x = n.op("MaxPool", x, kernel_shape=[3, 3], strides=[3, 3])
        x = n.op("Flatten", x) if self.pick(0, 1) else n.op("Reshape", x, n.ints(-1, 4 * c))
        n.output(n.op("Gemm", x, n.random(20, 4 * c), n.random(20), transB=1))
        return n.model()


def save_noise(*shape, name="c.npy", seed=0):
    x = np.random.default_rng(seed).standard_normal(shape, np.float32)
    np.save(name, x)
    return x


def outputs_of(path, x):
    runtime = session(path)
    return np.concatenate([runtime.run(None, {"x": one[None]})[0] for one in x])


def prune(share, *flags, model="m.onnx", code=0):
    said = opt(model, "--prune", share, "--calibration", "c.npy", "--report", "r.json", *flags,
               code=code)  # fmt: skip
    return load_json("r.json") if code == 0 else said


def macs_with(model, channels):
    """What is left once each Conv has so many channels. It counts them as ONNX Runtime runs."""
    sizes = {}
    for tensor in onnx.shape_inference.infer_shapes(model).graph.value_info:
        sizes[tensor.name] = [d.dim_value for d in tensor.type.tensor_type.shape.dim]
    probe = onnx.ModelProto.FromString(model.SerializeToString())
    layers = [n for n in model.graph.node if n.op_type in ("Conv", "Gemm")]
    probe.graph.output.extend(onnx.ValueInfoProto(name=n.input[0]) for n in layers[1:])
    onnx.save(probe, "probe.onnx")
    runtime, x = session("probe.onnx"), save_noise(8, 1, 12, SIDE, SIDE, name="p.npy")
    read = [x[:, 0], *map(np.concatenate, zip(*(runtime.run(None, {"x": one})[1:] for one in x)))]
    weights = {t.name: to_array(t) for t in model.graph.initializer}
    total = 0
    for layer, values in zip(layers, read):
        weight = weights[layer.input[1]]
        table = np.moveaxis(values, 1, 0).reshape(values.shape[1], -1)
        table = table[np.ptp(table, 1) > 0]
        live = len(np.unique((table / np.abs(table).max(1, keepdims=True)).round(4), axis=0))
        groups = values.shape[1] // weight.shape[1]
        each = 1 if groups > 2 else live // groups
        positions = np.prod(sizes.get(layer.output[0], [])[2:])
        total += channels.get(layer.name, 20) * each * weight[0, 0].size * positions
    return total


def assert_planted_channels_go_first(planter, blocks):
    model = planter.model(blocks)
    onnx.save(model, "m.onnx")
    save_noise(256, 12, SIDE, SIDE)
    opt("m.onnx", "--report", "r.json")
    left = macs_with(model, planter.expected)
    report = prune((left + 0.5) / load_json("r.json")["before"]["macs"], "-o", "o.onnx")
    after = {layer["name"]: layer["after"] for layer in report["pruning"]["layers"]}
    assert {name: after[name] for name in planter.expected} == planter.expected
    assert report["after"]["macs"] == left
    onnx.checker.check_model("o.onnx", full_check=True)
    x = save_noise(8, 12, SIDE, SIDE, name="x.npy", seed=1)
    want = outputs_of("m.onnx", x)
    np.testing.assert_allclose(outputs_of("o.onnx", x), want, atol=2e-4 * np.abs(want).max())


@pytest.mark.parametrize("block", Planter.BLOCKS, ids=lambda block: block.__name__)
def test_channels_go_through(block):
    assert_planted_channels_go_first(Planter(0, 17), [block])


@pytest.mark.parametrize("seed", seeds(20))
def test_planted_channels_go_first_in_random_graphs(seed):
    planter = Planter(seed)
    assert_planted_channels_go_first(planter, [planter.pick(*Planter.BLOCKS) for _ in range(3)])


def two_layers(between, channels=8):
    n = Net("two")
    y = between(n, n.conv(n.input(1, 4, SIDE, SIDE), (channels, 4, 3, 3)))
    y = n.op("Relu", n.conv(y, (channels, channels, 3, 3)))
    n.output(n.conv(y, (4, channels, 1, 1)))
    onnx.save(n.model(), "m.onnx")
    save_noise(64, 4, SIDE, SIDE)


@pytest.mark.parametrize(
    ("between", "reason"),
    [
        (lambda n, y: n.op("Softmax", y, axis=1), "needs all of them"),
        (lambda n, y: n.op("LRN", y, size=3), "LRN"),
        (lambda n, y: n.output(y) or y, "they reach the output"),
        (lambda n, y: n.add(y, n.op("Concat", "x", "x", axis=1)), "no weights have made"),
    ],
)
def test_channels_that_cannot_go_stay_with_a_reason(between, reason):
    two_layers(between)
    first, second, last = prune(0.8, "--max-drop", 100)["pruning"]["layers"]
    assert first["after"] == 8 and reason in first["reason"]
    assert second["after"] < 8 and "reason" not in second
    assert last["after"] == 4 and "they reach the output" in last["reason"]
    said = opt("m.onnx", "--prune", 0.8, "--calibration", "c.npy", "--max-drop", 100, "--explain")
    assert f"they stay, since {first['reason']}" in said


def test_a_share_out_of_reach_is_an_error():
    two_layers(lambda n, y: n.op("Softmax", y, axis=1))
    said = prune(0.1, "-o", "o.onnx", code=1)
    assert "no more channels can go once 0.4" in said and "needs all of them" in said
    assert not Path("o.onnx").exists()


@pytest.mark.parametrize("share", ["0", "1.5", "-1", "nan", "75"])
def test_a_share_lies_between_0_and_1(share):
    assert "above 0 and up to 1" in opt("m.onnx", f"--prune={share}", "--calibration=c", code=2)


def test_it_needs_data_and_floats():
    assert "needs --calibration" in opt(DIGITS / "digits.json", "--prune", 0.5, code=2)
    opt(DIGITS / "digits.json", "-O", "--quantize", *DIGITS_DATA[:2], "-o", "int8.json")
    assert "integer layers" in opt("int8.json", "--prune", 0.5, *DIGITS_DATA[:2], code=1)


def test_all_of_the_macs_is_no_change():
    two_layers(lambda n, y: y)
    report = prune(1, "-o", "o.onnx")
    assert not report["approximated"] and report["after"] == report["before"]


def test_a_quiet_channel_that_matters_stays():
    """The second layer's first result is a thousandth of the others, and the last undoes that."""
    n = Net("quiet")
    first, second = np.eye(4), np.diag([1e-3, 1, 1, 1])
    last = np.diag([1e3, 0.1, 0.1, 0.1]).sum(0, keepdims=True)
    y = n.input(1, 4, SIDE, SIDE)
    for weight in (first, second, last):
        y = n.op("Conv", y, n.const(weight[..., None, None]))
        y = y if weight is last else n.op("Tanh", y)
    n.output(y)
    onnx.save(n.model(), "m.onnx")
    x = save_noise(64, 4, SIDE, SIDE)
    prune(0.5, "-o", "o.onnx")
    assert snr_db(outputs_of("o.onnx", x), outputs_of("m.onnx", x)) > 15


def test_a_trained_model_keeps_its_accuracy_and_shows_its_channels():
    flags = ["-O", DIGITS / "digits.json", "--prune", 0.75, *DIGITS_DATA]
    said = opt(*flags, "--report", "r.json", "-o", "o.onnx", "--threads", 1)
    report = load_json("r.json")
    pruning = report["pruning"]
    assert 0.7 < pruning["after"] / pruning["before"] <= 0.75 and pruning["of"] == "macs"
    assert report["after"]["macs"] == pruning["after"]
    assert report["loss"]["points"] < 2 and "% of the MACs" in said
    cut = next(layer for layer in pruning["layers"] if layer["after"] < layer["before"])
    assert f"{cut['after']} of {cut['before']} channels" in Path("o.dot").read_text()
    opt(*flags, "-o", "again.onnx", "--threads", 3)
    assert Path("again.onnx").read_bytes() == Path("o.onnx").read_bytes()


@pytest.mark.parametrize("data", [DIGITS_DATA, DIGITS_DATA[:2]], ids=["samples", "calibration"])
def test_a_ruined_model_is_refused(data):
    said = opt("-O", DIGITS / "digits.json", "--prune", 0.03, *data, "-o", "o.onnx", code=3)
    assert "ruined" in said and "The cause is --prune" in said
    assert not Path("o.onnx").exists()


def test_with_a_target_the_share_is_of_the_time_and_channels_go_in_multiples():
    n = Net("wide")
    y = n.input(1, 8, 16, 16)
    for inputs, outputs in [(8, 20), (20, 40), (40, 32)]:
        y = n.conv(y, (outputs, inputs, 3, 3), bias=True)
        y = n.op("Mul", y, n.op("Sigmoid", y))
    n.output(n.conv(y, (8, 32, 1, 1)))
    onnx.save(n.model(), "m.onnx")
    save_noise(64, 8, 16, 16)
    flags = ["-O", "--hard-swish", "--target", ULTRA96, "--fit", "--quantize", "--max-drop", 100]
    whole, part = prune(1, *flags), prune(0.6, *flags, "-o", "o.onnx")
    assert part["pruning"]["of"] == "ms"
    times = [report["placement"]["estimate"]["total_ms"] for report in (whole, part)]
    assert 0.4 < times[1] / times[0] <= 0.6
    assert all(layer["after"] in (16, 32, layer["before"]) for layer in part["pruning"]["layers"])
    assert part["placement"]["mac_share"] == 1 and op_counts("o.onnx")["QuantizeLinear"] > 0
