"""Seeded properties of random graphs. CERAS_SEEDS sets how many."""

from pathlib import Path

import onnx
import pytest

from judge import assert_runs_like, assert_same_function, opt, seeds
from random_graphs import Grower

SEEDS = seeds(150)


@pytest.fixture(scope="module")
def exact_flags():
    lines = opt("--list-passes").splitlines()
    return [line.split()[0] for line in lines if "approximate" not in line]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(seed, exact_flags):
    grower = Grower(seed)
    onnx.save(grower.model(), "in.onnx")
    shapes = [{"x": grower.input_shape}]

    # Any pipeline keeps the outputs, and --verify raises no false alarm.
    pipeline = [grower.pick("-O", *exact_flags) for _ in range(grower.pick(1, 3, 6, 12))]
    opt(*pipeline, "in.onnx", "-o", "piped.onnx", "--verify")
    assert_same_function("in.onnx", "piped.onnx", shapes)

    # -O keeps them too, and a second -O finds nothing to do in either format.
    opt("-O", "in.onnx", "-o", "once.json", "--weights", "inline", "--verify")
    opt("-O", "once.json", "-o", "twice.json", "--weights", "inline")
    assert Path("once.json").read_bytes() == Path("twice.json").read_bytes()
    opt("once.json", "-o", "once.onnx")
    assert_same_function("in.onnx", "once.onnx", shapes)
    opt("-O", "once.onnx", "-o", "twice.onnx")
    assert Path("once.onnx").read_bytes() == Path("twice.onnx").read_bytes()

    # ceras-run computes the same, before and after.
    for model in ("in.onnx", "once.json"):
        assert_runs_like("in.onnx", model, "--threads", grower.pick(1, 3), shape=shapes[0])

    # A trip through JSON changes no byte.
    opt("in.onnx", "-o", "plain.onnx")
    opt("in.onnx", "-o", "plain.json", "--weights", grower.pick("inline", "external"))
    opt("plain.json", "-o", "back.onnx")
    assert Path("back.onnx").read_bytes() == Path("plain.onnx").read_bytes()
