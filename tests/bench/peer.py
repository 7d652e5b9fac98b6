"""Run one peer as its users do, with its default settings.

Usage: peer.py NAME IN.onnx OUT.onnx
Each imports only what it needs, and its own checks are off, as ceras-opt's are.
"""

import sys


def main(name: str, source: str, destination: str) -> None:
    if name == "onnxslim":
        import onnxslim

        onnxslim.slim(source, destination)
    elif name == "onnxsim":
        import onnx
        import onnxsim

        onnx.save(onnxsim.simplify(source)[0], destination)
    elif name == "onnxoptimizer":
        import onnx
        import onnxoptimizer

        onnx.save(onnxoptimizer.optimize(onnx.load(source)), destination)
    else:
        import onnxruntime as ort

        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = destination
        ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])


if __name__ == "__main__":
    main(*sys.argv[1:])
