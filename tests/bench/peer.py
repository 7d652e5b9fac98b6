"""Run one peer as its users do, with its default settings, and print the seconds that it took.

Usage: peer.py NAME IN.onnx OUT.onnx
They count from after its imports. Its own checks are off, as ceras-opt's are.
"""

import importlib
import sys
import time


def main(name: str, source: str, destination: str) -> None:
    peer = importlib.import_module(name)
    start = time.perf_counter()
    if name == "onnxslim":
        peer.slim(source, destination)
    elif name == "onnxsim":
        sys.modules["onnx"].save(peer.simplify(source)[0], destination)
    elif name == "onnxoptimizer":
        onnx = sys.modules["onnx"]
        onnx.save(peer.optimize(onnx.load(source)), destination)
    else:
        options = peer.SessionOptions()
        options.graph_optimization_level = peer.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = destination
        peer.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    print(f"\nseconds: {time.perf_counter() - start}")


if __name__ == "__main__":
    main(*sys.argv[1:])
