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


def quantize(name: str, source: Path, calibration: Path, destination: Path) -> None:
    """`onnxruntime` has its defaults, and `onnxruntime-fast` what its x86 kernels want."""
    model = onnx.load(source)
    feeds = [{model.graph.input[0].name: x[None]} for x in np.load(calibration)[:SAMPLES]]
    if name == "nncf":
        preset = nncf.QuantizationPreset.MIXED
        return onnx.save(nncf.quantize(model, nncf.Dataset(feeds), preset=preset), destination)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> object:
            return feeds.pop() if feeds else None

    fast = {"activation_type": quantization.QuantType.QUInt8} if name.endswith("fast") else {}
    quantization.quantize_static(source, destination, Reader(), **fast)


if __name__ == "__main__":
    start = time.perf_counter()
    quantize(sys.argv[1], *map(Path, sys.argv[2:]))
    print(f"\nseconds: {time.perf_counter() - start}")
