"""--recover, judged by ONNX Runtime on samples that it has not seen."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from judge import op_counts, opt, session, snr_db
from net import Net
from networks import save

TO_RELU = ["-O", "--rules", "swish-to-relu"]
LAYERS = {
    "dense conv": ((8, 8), lambda n, y: n.conv(y, (6, 8, 3, 3), strides=[2, 1], pads=[0, 1, 2, 0])),
    "grouped": ((8, 8), lambda n, y: n.conv(y, (6, 4, 3, 3), group=2, bias=True)),
    "depthwise": ((8, 8), lambda n, y: n.conv(y, (16, 1, 3, 3), group=8)),
    "dilated": ((8, 8), lambda n, y: n.conv(y, (6, 8, 3, 2), dilations=[2, 3])),
    "1-D": ((30,), lambda n, y: n.conv(y, (6, 8, 5))),
    "transposed": (
        (6, 6),
        lambda n, y: n.op(
            "ConvTranspose", y, n.random(8, 3, 3, 3), group=2, strides=[2, 2], pads=[1, 0, 0, 1]
        ),
    ),
    "Gemm": (
        (2, 2),
        lambda n, y: n.op("Gemm", n.op("Flatten", y), n.random(32, 5), n.random(5), alpha=0.5),
    ),
    "MatMul": ((3, 8), lambda n, y: n.op("MatMul", y, n.random(8, 5))),
}


def network(kind="dense conv", dead=0):
    size, layer = LAYERS[kind]
    n = Net(kind)
    weight = n.rng.normal(0, 0.7, (8, 2, *(1 for _ in size)))
    weight[:dead] = 0
    y = n.conv(n.input("n", 2, *size), weight.shape, n.const(weight))
    save(n, layer(n, n.op("Mul", y, n.op("Sigmoid", y))))
    return np.random.default_rng(0).standard_normal((400, 2, *size), np.float32)


def quality(model, x):
    return snr_db(*(session(path).run(None, {"x": x})[0] for path in (model, "in.onnx")))


def recovered(calibration, flags=TO_RELU, *more, **options):
    np.save("x.npy", calibration)
    opt(*flags, "in.onnx", "-o", "plain.onnx")
    return opt(
        *flags, *more, "--recover", "--calibration", "x.npy", "in.onnx", "-o", "out.onnx", **options
    )


@pytest.mark.parametrize("kind", LAYERS)
def test_layer_is_refitted(kind):
    x = network(kind)
    recovered(x[:300], [*TO_RELU, "--verify"], "--max-drop", 100)
    onnx.checker.check_model("out.onnx", full_check=True)
    assert op_counts("out.onnx") == op_counts("plain.onnx")
    assert quality("out.onnx", x[300:]) > quality("plain.onnx", x[300:]) + 3


def test_users_rule_that_least_squares_can_undo():
    n = Net("undo")
    y = n.op("Softsign", n.conv(n.input("n", 4, 6, 6), (4, 4, 3, 3)))
    save(n, n.conv(y, (4, 4, 1, 1)))
    rule = {"name": "r", "match": "Softsign(x)", "approximate": True}
    rule["replace"] = "x / (Abs(x) + 1) * -2 + 0.5"
    Path("rule.json").write_text(json.dumps({"rules": [rule]}))
    x = np.random.default_rng(0).standard_normal((300, 4, 6, 6), np.float32)
    recovered(x[:200], ["--rules", "rule.json"])
    assert quality("plain.onnx", x[200:]) < 0
    assert quality("out.onnx", x[200:]) > 35


def test_same_bytes_on_any_number_of_threads():
    x = network()
    results = set()
    for threads in (1, 2, 5):
        recovered(x, ["-O", "--hard-swish", "--threads", threads])
        results.add(Path("out.onnx").read_bytes())
    assert len(results) == 1
    assert Path("plain.onnx").read_bytes() not in results


@pytest.mark.parametrize("data", ["dead channels", "five samples", "one sample, often", "zeros"])
def test_poor_data_gives_a_sound_model(data):
    x = network(dead=3 if data == "dead channels" else 0)
    calibration = {
        "dead channels": x[:100],
        "five samples": x[:5],
        "one sample, often": x[[0] * 50],
        "zeros": 0 * x[:50],
    }[data]
    recovered(calibration)
    assert quality("out.onnx", x[300:]) > quality("plain.onnx", x[300:]) - 0.5


def test_too_few_samples_change_nothing():
    assert "too few to set any aside" in recovered(network()[:3])
    assert Path("out.onnx").read_bytes() == Path("plain.onnx").read_bytes()


def test_nothing_to_win_back():
    assert "nothing to win back" in recovered(network(), ["-O"])
    assert Path("out.onnx").read_bytes() == Path("plain.onnx").read_bytes()


def test_nan_is_named():
    x = network()
    x[16, 1, 2, 3] = np.nan
    assert "sample 17 of 'x.npy' holds NaN" in recovered(x, code=1)
    assert not Path("out.onnx").exists()


def test_usage():
    network()
    assert "needs --calibration" in opt("--recover", "in.onnx", code=2)
    assert "nothing learns" in opt("--calibration", "x.npy", "in.onnx", code=2)


@pytest.mark.parametrize("refit_in_floats", [False, True])
def test_quantize_recovers_by_itself(refit_in_floats):
    x = network()
    np.save("x.npy", x[:300])
    model = onnx.load("in.onnx")
    model.graph.node[-1].name = "last"
    onnx.save(model, "in.onnx")
    flags = ["--quantize", "--calibration", "x.npy", *(["--keep-float", "last"] * refit_in_floats)]
    opt(*TO_RELU, "in.onnx", "-o", "plain.onnx")
    opt(*TO_RELU, *flags, "in.onnx", "-o", "out.onnx")
    assert quality("out.onnx", x[300:]) > quality("plain.onnx", x[300:]) + 3
