"""A ruined result is not written, and the blame goes to what hurts the outputs."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.numpy_helper import from_array
from playwright.sync_api import expect

from integer_networks import build, images, quantize, reported, residual, result_of, swish
from judge import ROOT, load_json, noise_of, opt, session
from net import Net
from networks import save
from sets import fashion_data

COARSE = {"weight_bits": 2, "activation_bits": 4, "weight_scales": "tensor"}


def chain(n, x):
    for channels in (3, *[8] * 5):
        x = n.conv(n.op("LeakyRelu", x, alpha=0.5), (8, channels, 1, 1))
    return x


def test_collapse_on_calibration_data_is_not_written():
    build(chain)
    quantize()
    Path("out.json").unlink()
    said = quantize(arithmetic=COARSE, code=3)
    for words in ("ruined", "on the calibration data", "comes from rounding", "Try an --arith"):
        assert words in said
    assert not Path("out.json").exists()
    assert "--max-drop is 1" in quantize("--max-drop", 1, arithmetic={"weight_bits": 3}, code=3)
    quantize("--max-drop", 100, arithmetic=COARSE)
    assert Path("out.json").exists()


@pytest.fixture(scope="module")
def fashion(tmp_path_factory):
    """A trained classifier, and the flags that give it data."""
    folder = tmp_path_factory.mktemp("fashion")
    x, labels = (array[:1000] for array in fashion_data("t10k"))
    np.savez(folder / "labelled.npz", x=x, labels=labels)
    np.save(folder / "plain.npy", x)
    data = {
        "top1": ["--samples", folder / "labelled.npz"],
        "likely_top1": ["--samples", folder / "plain.npy"],
        "calibration": ["--calibration", folder / "plain.npy"],
    }
    return ROOT / "tests/trained/fashion_efficientnet.onnx", data, x, labels


def blend(share):
    """Flags that move each Swish so far towards a ReLU."""
    replace = f"x / (1 + Exp(0 - x)) * {1 - share} + Relu(x) * {share}"
    rule = {"name": "blend", "match": "Mul(x, Sigmoid(x))", "replace": replace, "approximate": True}
    Path("blend.json").write_text(json.dumps({"rules": [rule]}))
    return "--rules", "blend.json"


@pytest.mark.parametrize("data", ["top1", "likely_top1", "calibration"])
@pytest.mark.parametrize(
    ("share", "least", "most", "code", "words"),
    [(0.02, -1, 1, 0, ""), (0.1, 3, 10, 0, "warning: top-1"), (0.5, 20, 100, 3, "ruined")],
)
def test_verdict_follows_the_true_loss(fashion, data, share, least, most, code, words):
    model, flags, x, labels = fashion
    opt(model, *blend(share), "-o", "unmeasured.onnx")
    before, after = (session(m).run(None, {"input": x})[0] for m in (model, "unmeasured.onnx"))
    lost = 100 * ((before.argmax(1) == labels).mean() - (after.argmax(1) == labels).mean())
    assert least < lost < most
    job = [model, *blend(share), *flags[data], "-q", "-o", "out.json", "--report", "report.json"]
    said = opt(*job, code=code)
    assert words in said and bool(said) == bool(words)
    assert Path("out.json").exists() == (code == 0)
    loss = load_json("report.json")["loss"]
    assert loss["metric"] == ("top1" if data == "top1" else "likely_top1")
    assert loss["points"] == pytest.approx(lost, abs=0.01 if data == "top1" else 1 + lost / 2)


def test_regression_with_like_outputs_is_no_ruined_classifier():
    def twins(n, x):
        return n.op("Gemm", n.op("Flatten", x), n.const(n.rng.uniform(0.9, 1, (192, 16))))

    build(twins)
    assert quantize("-q") == ""
    assert load_json("report.json")["loss"]["metric"] == "noise"


def test_noise_counts_against_each_channels_variation():
    def offset(n, x):
        return n.add(n.conv(swish(n, n.conv(x, (8, 3, 3, 3))), (2, 8, 1, 1)), n.const(1013))

    build(offset)
    np.save("x.npy", x := images(40))
    opt("--hard-swish", "in.onnx", "--samples", "x.npy", "-o", "out.json", "--report", "r.json")
    noise = noise_of(result_of("out.json", x), session("in.onnx").run(None, {"x": x})[0])
    (output,) = load_json("r.json")["accuracy"]["outputs"]
    assert output["snr_db"] == pytest.approx(-10 * np.log10(noise), abs=0.05)
    assert output["snr_db"] < 30


def with_noise_in(name, step):
    """in.onnx, with the errors of rounding to `step` in one tensor."""
    model = onnx.load("in.onnx")
    index, node = next((i, n) for i, n in enumerate(model.graph.node) if n.output[0] == name)
    node.output[0] = "clean"
    model.graph.initializer.append(from_array(np.float32(step), "step"))
    steps = [("Div", ["clean", "step"], "a"), ("Round", ["a"], "b"), ("Mul", ["b", "step"], name)]
    for op, inputs, output in reversed(steps):
        model.graph.node.insert(index + 1, onnx.helper.make_node(op, inputs, [output]))
    onnx.save(model, "noisy.onnx")
    return "noisy.onnx"


def test_blame_goes_to_the_rounding_that_hurts_the_outputs():
    """The middle tensor is as clean as the others, but what follows takes a small difference."""
    n = Net("cancelling")
    first = n.op("Softsign", n.conv(n.input("n", 3, 8, 8), (8, 3, 3, 3), name="first"))
    twins = np.repeat(n.rng.normal(0, 0.4, (4, 8, 1, 1)), 2, 0) + n.rng.normal(
        0, 0.03, (8, 8, 1, 1)
    )
    middle = n.conv(first, (8, 8, 1, 1), n.const(twins), name="middle")
    weight = np.kron(np.eye(4), [1, -1]).reshape(4, 8, 1, 1)
    save(n, n.conv(n.op("Softsign", middle), weight.shape, n.const(weight), name="last"))
    said = quantize(arithmetic={"weight_bits": 14, "activation_bits": 10}, count=128)
    assert "Layers that add most error\n  'middle'" in said
    layer = next(layer for layer in reported("layers") if layer["name"] == "middle")
    x = images(128)
    got, want = (
        session(m).run(None, {"x": x})[0]
        for m in (with_noise_in(middle, layer["scale"]), "in.onnx")
    )
    assert layer["result_harm"] == pytest.approx(noise_of(got, want), rel=0.15)


@pytest.mark.parametrize(("count", "warns"), [(1, True), (4, True), (40, True), (64, False)])
def test_too_few_calibration_samples(count, warns):
    build(residual)
    assert ("this model needs at least 64" in quantize("-q", count=count)) == warns


def test_model_with_many_positions_needs_fewer_samples():
    build(chain)
    assert "needs at least 16" in quantize("-q", count=4)
    assert "too few" not in quantize("-q", count=16)


@pytest.mark.parametrize(
    ("share", "data", "words", "green"),
    [
        (0.02, None, "was not measured", 0),
        (0.02, "calibration", "The result is approximate", 1),
        (0.1, "top1", "The result loses accuracy", 0),
    ],
)
def test_page_is_green_only_for_a_small_measured_loss(page, fashion, share, data, words, green):
    model, flags, *_ = fashion
    opt(model, *blend(share), *flags.get(data, []), "--verify", "--html", "page.html")
    page.goto(Path("page.html").resolve().as_uri())
    expect(page.locator(".verdict")).to_contain_text(words)
    expect(page.locator(".verdict .good")).to_have_count(green)
