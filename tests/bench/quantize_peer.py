"""Quantize to int8 with one peer, and print the seconds that it took after its imports.

Usage: quantize_peer.py NAME IN.onnx CALIBRATION.npy OUT.onnx
"""

import sys
import time
from pathlib import Path

import nncf
import numpy as np
import onnx
from onnxruntime import quantization

SAMPLES = 300  # NNCF's default.


def decoding(model: onnx.ModelProto) -> list[str]:
    """The layers that no Conv or Gemm depends on."""
    needed: set[str] = set()
    names = []
    for node in reversed(model.graph.node):
        if node.op_type in ("Conv", "Gemm") or needed.intersection(node.output):
            needed.update(node.input)
        else:
            names.append(node.name)
    return names


def quantize(name: str, source: Path, calibration: Path, destination: Path) -> None:
    """NAME is nncf, one of ONNX Runtime's calibration methods, or fast for its fastest form."""
    model = onnx.load(source)
    feeds = [{model.graph.input[0].name: x[None]} for x in np.load(calibration)[:SAMPLES]]
    if name == "nncf":
        preset = nncf.QuantizationPreset.MIXED
        return onnx.save(nncf.quantize(model, nncf.Dataset(feeds), preset=preset), destination)

    class Reader(quantization.CalibrationDataReader):
        rest = iter(feeds)

        def __len__(self) -> int:
            return len(feeds)

        def set_range(self, start_index: int, end_index: int) -> None:
            self.rest = iter(feeds[start_index:end_index])

        def get_next(self) -> object:
            return next(self.rest, None)

    accurate = {
        "per_channel": True,
        "weight_type": quantization.QuantType.QUInt8,
        "calibrate_method": quantization.CalibrationMethod.__members__.get(name),
        "nodes_to_exclude": decoding(model),
        # It holds all activations of so many samples at once.
        "extra_options": {
            "CalibStridedMinMax": max(n for n in range(1, 33) if len(feeds) % n == 0),
            "WeightSymmetric": True,
        },
    }
    quantization.quantize_static(
        source,
        destination,
        Reader(),
        activation_type=quantization.QuantType.QUInt8,
        **({} if name == "fast" else accurate),
    )


if __name__ == "__main__":
    start = time.perf_counter()
    quantize(sys.argv[1], *map(Path, sys.argv[2:]))
    print(f"\nseconds: {time.perf_counter() - start}")
