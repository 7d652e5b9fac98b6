"""The .npy and .npz files of --samples and of ceras-run, as NumPy saves them."""

import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from judge import load_json, opt, run
from net import Net

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
NOT_NUMBERS = {
    "text": np.array(["cat", "dög"]),
    "byte strings": np.array([b"cat", b"dog"]),
    "pickled objects": np.array([{"id": 1}, None]),
    "records": np.zeros(2, [("shape", "<f4"), ("größe€", "U3")]),
    "dtype '<M8[D]'": np.array(["2020-01-01"], "datetime64[D]"),
    "dtype '<c8'": np.zeros(2, np.complex64),
}
pytestmark = pytest.mark.filterwarnings("ignore:Stored array in format")


def model(*inputs, dtype=np.float32):
    """Joins its inputs, so that its output shows what was read."""
    net = Net("join")
    ports = [net.input(1 if len(inputs) == 1 else "n", 3, 4, name=i, dtype=dtype) for i in inputs]
    net.output(net.op("Concat", *ports, axis=0))
    onnx.save(net.model(), "in.onnx")
    return "in.onnx"


def result(*arguments):
    run(*arguments, "-o", "y.npy")
    return np.load("y.npy").tolist()


def samples_in(file):
    opt("-O", "in.onnx", "--samples", file, "--report", "report.json")
    return load_json("report.json")["verification"]["samples"]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("name", ["x", "images"])
def test_labels_are_ignored(save, name):
    labels = {f"label{i}": array for i, array in enumerate(NOT_NUMBERS.values())}
    save("one.npz", **labels, **{name: X[:1]})
    save("three.npz", **labels, **{name: X[[0, 1, 0]]})
    with zipfile.ZipFile("one.npz", "a") as archive:
        archive.writestr("README.txt", "Held-out images")
    for argument in ("one.npz", "x=one.npz"):
        assert result(model("x"), "-i", argument) == X[:1].tolist()
    assert samples_in("three.npz") == 3


@pytest.mark.parametrize("kind", NOT_NUMBERS)
def test_labels_are_refused_as_an_input(kind):
    np.save("alone.npy", NOT_NUMBERS[kind])
    np.savez("alone.npz", NOT_NUMBERS[kind])
    np.savez("named.npz", x=NOT_NUMBERS[kind], other=X[:1])
    for file in ("alone.npy", "alone.npz", "named.npz"):
        assert kind in run(model("x"), "-i", file, code=1)
        assert kind in opt("-O", "in.onnx", "--samples", file, code=1)


def test_several_inputs():
    np.savez("all.npz", a=X, b=-X, label=[1, 2], names=["cat", "dog"])
    assert result(model("a", "b"), "-i", "all.npz") == [*X.tolist(), *(-X).tolist()]
    np.savez("half.npz", a=X, b=["cat", "dog"])
    assert "array 'b': it holds text" in run("in.onnx", "-i", "half.npz", code=1)
    assert result("in.onnx", "-i", "a=half.npz")[:2] == X.tolist()
    np.savez("typo.npz", a=X, bb=X)
    assert "there is no input 'bb'" in run("in.onnx", "-i", "typo.npz", code=1)


@pytest.mark.parametrize("code", ["f2", "f4", "f8", "i2", "i4", "i8", "u2", "u4", "u8"])
def test_big_endian(code):
    x = (X[1:] * 259).astype(code)
    model("x", dtype=code)
    for version, order in ((1, "F"), (2, "C"), (3, "F")):
        with open("x.npy", "wb") as file:
            np.lib.format.write_array(file, x.astype(">" + code, order), (version, 0))
        assert result("in.onnx", "-i", "x.npy") == x.tolist()
    np.savez_compressed("x.npz", x=x.astype(">" + code, "F"))
    assert result("in.onnx", "-i", "x.npz") == x.tolist()


def test_big_endian_samples():
    """The emitted self-test stores its samples."""
    for folder, dtype in (("little", "<f4"), ("big", ">f8")):
        np.savez("x.npz", x=X.astype(dtype))
        opt(model("x"), "--samples", "x.npz", "--emit-cpp", folder)
    little, big = (
        {f.name: f.read_bytes() for f in Path(d).glob("*.bin")} for d in ("little", "big")
    )
    assert little == big and any(X[1].tobytes() in contents for contents in big.values())


def test_damage_is_not_taken_for_a_label():
    np.save("x.npy", X[:1])
    whole = Path("x.npy").read_bytes()
    for contents, message in (
        (whole[:-4], "the data has 44"),
        (whole[:6] + b"\x04" + whole[7:], "version is 4"),
        (whole.replace(b"'<f4'", b"12345"), "no dtype"),
    ):
        with zipfile.ZipFile("x.npz", "w") as archive:
            archive.writestr("a.npy", contents)
            archive.writestr("b.npy", whole)
        assert message in run(model("x"), "-i", "x.npz", code=1)
