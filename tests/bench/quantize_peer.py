"""Quantize to int8 with one peer, and print the seconds that it took after its imports.

Usage: quantize_peer.py NAME IN.onnx CALIBRATION.npy OUT.onnx
"""

import sys
import time

import nncf
import numpy as np
import onnx
from onnxruntime import quantization

SAMPLES = 300  # NNCF's default.


def main(name: str, source: str, calibration: str, destination: str) -> None:
    start = time.perf_counter()
    model = onnx.load(source)
    feeds = [{model.graph.input[0].name: x[None]} for x in np.load(calibration)[:SAMPLES]]
    if name == "nncf":
        preset = nncf.QuantizationPreset.MIXED
        onnx.save(nncf.quantize(model, nncf.Dataset(feeds), preset=preset), destination)
    else:

        class Reader(quantization.CalibrationDataReader):
            def get_next(self) -> object:
                return feeds.pop() if feeds else None

        quantization.quantize_static(source, destination, Reader())
    print(f"\nseconds: {time.perf_counter() - start}")


if __name__ == "__main__":
    main(*sys.argv[1:])
