"""The judge must tell a wrong output from a rounded one, whatever its size."""

import numpy as np
import onnx
import pytest

from judge import assert_close, assert_same_function
from net import Net


@pytest.mark.parametrize("size", [1e-4, 1e-2, 1, 1e3])
@pytest.mark.parametrize(
    ("dtype", "wrong_by"), [(np.float16, 3e-2), (np.float32, 3e-4), (np.float64, 3e-9)]
)
def test_tolerance_follows_the_size_of_the_output(dtype, wrong_by, size):
    want = (np.array([1, -0.5, 0, 0.25]) * size).astype(dtype)
    assert_close(np.nextafter(want, dtype(np.inf)), want)
    for i in range(want.size):
        got = want.copy()
        got[i] += wrong_by * size
        with pytest.raises(AssertionError):
            assert_close(got, want)


@pytest.mark.parametrize(
    ("got", "want"),
    [
        (np.float32([0, 0]), np.float32([1e-20, -1e-20])),
        (np.float32([0, 1e-20]), np.float32([0, 0])),
        (np.float32([np.inf, 2]), np.float32([np.inf, 1])),
        (np.float32([np.nan, 1]), np.float32([0, 1])),
        (np.float32([-np.inf]), np.float32([np.inf])),
        (np.float32([[1]]), np.float32([1])),
        (np.float64([1]), np.float32([1])),
        (np.int64([2**60 + 1]), np.int64([2**60])),
    ],
)
def test_wrong_output_is_refused(got, want):
    assert_close(want.copy(), want)
    with pytest.raises(AssertionError):
        assert_close(got, want)


def test_faint_output_is_judged_apart_from_a_strong_one():
    for path, factor in ("right.onnx", 1e-6), ("wrong.onnx", 1.01e-6):
        n = Net("faint")
        x = n.input(2, 3)
        n.output(n.op("Neg", x), n.op("Mul", x, n.const(factor)))
        onnx.save(n.model(), path)
    assert_same_function("right.onnx", "right.onnx")
    with pytest.raises(AssertionError, match="mul"):
        assert_same_function("right.onnx", "wrong.onnx")
