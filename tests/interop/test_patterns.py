"""A name that a pattern uses twice stands for one thing. A rule that fuses has no other check."""

import pytest

from net import Net
from test_rules import apply, assert_result, save


@pytest.mark.parametrize(
    ("match", "layers"),
    [
        ("Mul(x, Tanh(x))", ["Gate", "Tanh", "Mul"]),
        (["t = Tanh(x)", "Mul(x, t)"], ["Gate", "Tanh", "Mul"]),
        ("Mul(x, Tanh(y))", ["Gate", "Gate"]),
        ("Mul(_, Tanh(_))", ["Gate", "Gate"]),
    ],
)
def test_name_of_a_value(match, layers):
    n = Net("gates")
    a, b = (n.input(2, 3, name=name) for name in "ab")
    save(n, n.op("Mul", a, n.op("Tanh", a)), n.op("Mul", a, n.op("Tanh", b)))
    apply({"match": match, "fuse": "Gate"})
    assert_result(layers)


def test_name_of_an_attribute():
    n = Net("pools")
    x = n.input(1, 2, 7, 6)
    save(n, *(n.op("MaxPool", x, kernel_shape=[3, 2], strides=s) for s in ([3, 2], [2, 3])))
    apply({"match": "MaxPool(x, kernel_shape=k, strides=k)", "fuse": "Tiles"})
    assert_result(["Tiles", "MaxPool"])
