"""Tensors in an ONNX data file are aligned, and lie where the model says that they do."""

import numpy as np
import onnx
import pytest
from onnx.external_data_helper import ExternalDataInfo
from onnx.numpy_helper import to_array

from judge import opt
from net import Net


@pytest.mark.parametrize("sizes", [(257, 301, 3, 259), (263, 2**18 + 1, 271)])
def test_tensors_of_sizes_that_leave_gaps(sizes):
    n = Net("gaps")
    x = n.input(1)
    n.output(*(n.add(x, n.random(size)) for size in sizes))
    onnx.save(n.model(), "in.onnx")
    opt("in.onnx", "-o", "out.onnx", "--weights", "external")
    opt("out.onnx", "-o", "back.onnx", "--weights", "inline")

    stored = onnx.load("out.onnx", load_external_data=False).graph.initializer
    places = [ExternalDataInfo(tensor) for tensor in stored if tensor.external_data]
    assert len(places) == 3
    for place in places:
        assert place.offset % (4096 if place.length >= 2**20 else 64) == 0
    for path in "out.onnx", "back.onnx":
        got = {tensor.name: to_array(tensor) for tensor in onnx.load(path).graph.initializer}
        for tensor in n.graph.initializer:
            np.testing.assert_array_equal(got[tensor.name], to_array(tensor))
