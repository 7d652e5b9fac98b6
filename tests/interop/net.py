"""Builds small ONNX graphs with seeded, per-channel random parameters."""

from __future__ import annotations

import itertools
import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper as proto
from onnx.numpy_helper import from_array

Shape = Sequence[int]


class Net:
    """Builds one graph. Methods that add a value return its name."""

    def __init__(self, name: str, opset: int = 17, dtype: DTypeLike = np.float32) -> None:
        self.opset = opset
        self.dtype = np.dtype(dtype)
        self.rng = np.random.RandomState(zlib.crc32(name.encode()))
        self.graph = onnx.GraphProto(name=name)
        self.functions: list[onnx.FunctionProto] = []
        self._ids = itertools.count()

    def _fresh(self, stem: str) -> str:
        return f"{stem.lower()}_{next(self._ids)}"

    def subgraph(self) -> Net:
        """Return a builder for an If or Loop body, which may read this graph's values."""
        child = Net(self._fresh("body"), self.opset, self.dtype)
        child.rng, child._ids = self.rng, self._ids
        return child

    def input(self, *shape: int | str | None, name: str = "x", dtype: DTypeLike = None) -> str:
        element = proto.np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype))
        self.graph.input.append(proto.make_tensor_value_info(name, element, shape))
        return name

    def output(self, *names: str) -> None:
        """Declare outputs; `model` infers their types and shapes."""
        self.graph.output.extend(proto.make_empty_tensor_value_info(name) for name in names)

    def const(self, value: ArrayLike, dtype: DTypeLike = None, name: str = "") -> str:
        name = name or self._fresh("const")
        self.graph.initializer.append(from_array(np.asarray(value, dtype or self.dtype), name))
        return name

    def ints(self, *values: int) -> str:
        return self.const(values, np.int64)

    def random(self, *shape: int, name: str = "") -> str:
        """Add a random constant, scaled so that a layer using it keeps values near one."""
        return self.const(self.rng.normal(0, math.prod(shape[1:]) ** -0.5, shape), name=name)

    def multi(self, op_type: str, count: int, *inputs: str, **attrs: Any) -> list[str]:
        """Add a node with `count` outputs."""
        outputs = [self._fresh(op_type) for _ in range(count)]
        self.graph.node.append(proto.make_node(op_type, inputs, outputs, **attrs))
        return outputs

    def op(self, op_type: str, *inputs: str, **attrs: Any) -> str:
        return self.multi(op_type, 1, *inputs, **attrs)[0]

    def add(self, first: str, *rest: str) -> str:
        """Add values from left to right with two-input Add nodes."""
        for value in rest:
            first = self.op("Add", first, value)
        return first

    def conv(self, x: str, shape: Shape, weight: str = "", bias: bool = False, **attrs: Any) -> str:
        """Add a Conv whose weight has `shape`; unless told otherwise its padding is centred."""
        kernel = list(shape[2:])
        ones = [1] * len(kernel)
        attrs = {"kernel_shape": kernel, "strides": ones, "dilations": ones, "group": 1, **attrs}
        if "auto_pad" not in attrs:
            attrs.setdefault("pads", [k // 2 * d for k, d in zip(kernel, attrs["dilations"])] * 2)
        inputs = [x, weight or self.random(*shape)]
        if bias:
            inputs.append(self.random(shape[0]))
        return self.op("Conv", *inputs, **attrs)

    def bn_parameters(self, channels: int, variance: float = 1.0) -> list[str]:
        """Add a scale of mixed sign, a shift, a mean, and a variance near `variance`."""
        signs = self.rng.permutation(np.resize([1, -1], channels))
        return [
            self.const(signs * self.rng.uniform(0.5, 1.5, channels) * math.sqrt(variance)),
            self.random(channels),
            self.random(channels),
            self.const(self.rng.uniform(0.3, 2.0, channels) * variance),
        ]

    def bn(self, x: str, channels: int, variance: float = 1.0, **attrs: Any) -> str:
        return self.op("BatchNormalization", x, *self.bn_parameters(channels, variance), **attrs)

    def conv_bn(self, x: str, shape: Shape, **attrs: Any) -> str:
        return self.bn(self.conv(x, shape, **attrs), shape[0])

    def model(self, overridable: Sequence[str] = ()) -> onnx.ModelProto:
        """Finish the graph, listing the `overridable` initializers among its inputs."""
        opsets = [proto.make_opsetid("", self.opset)]
        ir_version = proto.find_min_ir_version_for(opsets)
        opsets += [proto.make_opsetid(d, 1) for d in sorted({f.domain for f in self.functions})]
        model = proto.make_model(
            self.graph, opset_imports=opsets, ir_version=ir_version, functions=self.functions
        )
        model.graph.input.extend(
            proto.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            for tensor in self.graph.initializer
            if tensor.name in overridable or ir_version < 4  # IR 3 lists every initializer.
        )
        model = onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True)
        del model.graph.value_info[:]
        return model
