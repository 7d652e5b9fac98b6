"""The kernel halves long columns and takes them 128 at a time. No element may fall between."""

import numpy as np
import pytest

from judge import assert_runs_like
from net import Net
from networks import save


@pytest.mark.parametrize("shape", [(3, 65, 1), (2, 131, 5), (1, 199, 131)])
def test_long_axis_of_odd_length(shape):
    n = Net("reductions")
    x = n.input(*shape)
    ramp = n.add(x, n.const(10 * np.arange(shape[1])[:, None]))  # Its extremes are at the ends.
    save(
        n,
        n.op("ReduceSum", x, n.ints(1)),
        n.op("ReduceMean", x, axes=[1]),
        n.op("ReduceProd", n.op("Exp", n.op("Mul", x, n.const(0.1))), axes=[1]),
        n.op("ReduceMax", ramp, axes=[1]),
        n.op("ReduceMin", ramp, axes=[1]),
        n.op("ArgMax", x, axis=1),
    )
    assert_runs_like("in.onnx", "in.onnx", "--threads", 3)
