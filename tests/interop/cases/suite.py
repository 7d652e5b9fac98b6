"""What a case is: a model, the passes to run, and the demands on the result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx.external_data_helper import set_external_data

from net import Net

NO_BN = {"BatchNormalization": 0}
ONE_CONV = {"Conv": 1, "BatchNormalization": 0, "Add": 0, "Sum": 0}
SWISH_OPSET = 24  # The first opset with a standard Swish operator.


@dataclass(frozen=True)
class Case:
    build: Callable[[Net], None]
    at_most: Mapping[str, int]  # Nodes of each type in the ONNX output, subgraphs included.
    flags: str = "-O"
    refused: str = ""  # A remark code that --explain must give. Nothing may be rewritten then.
    layers: Sequence[str] = ()  # Exactly the layers of the JSON output, as "Type+activation".
    shapes: Sequence[Mapping[str, Sequence[int]]] = ({},)  # For each run of a dynamic model.
    feed: Sequence[str] = ()  # Initializers that callers may override.
    max_bytes: int = 0
    opset: int = 17
    dtype: DTypeLike = np.float32
    external_data: bool = False

    def __post_init__(self):
        if not (self.at_most or self.refused or self.layers or self.max_bytes):
            raise ValueError(f"the case {self.name} demands no structure of its result")

    @property
    def name(self):
        return self.build.__name__

    def write(self, folder):
        net = Net(self.name, self.opset, self.dtype)
        self.build(net)
        model, path = net.model(self.feed), folder / f"{self.name}.onnx"
        if self.external_data:
            for tensor in model.graph.initializer:
                set_external_data(tensor, f"{self.name}.data")
        onnx.save(model, path)
        onnx.checker.check_model(path, full_check=True)
        return path


CASES: list[Case] = []


def case(at_most=None, **options):
    def register(build):
        CASES.append(Case(build, at_most or {}, **options))
        return build

    return register
