"""Brevitas's own exports, and our QONNX through FINN's converter.

scripts/check-full installs FINN+ without its dependencies, since the converter needs few of them.
"""

import numpy as np
import pytest
import torch
from brevitas import nn as qnn
from brevitas.export import export_onnx_qcdq, export_qonnx
from brevitas.quant import Int32Bias
from finn.transformation.qonnx.convert_qonnx_to_finn import ConvertQONNXtoFINN
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.util.cleanup import cleanup_model

from integer_networks import build, images, quantize, residual, result_of
from judge import layers_of, opt, run, snr_db

X = images(64, seed=1)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trained(bits, **bias):
    torch.manual_seed(0)
    options = {"weight_bit_width": bits, **bias}
    network = torch.nn.Sequential(
        qnn.QuantIdentity(bit_width=8, return_quant_tensor=True),
        qnn.QuantConv2d(3, 16, 3, **options),
        qnn.QuantReLU(bit_width=bits, return_quant_tensor=True),
        qnn.QuantConv2d(16, 16, 3, **options),
        qnn.QuantReLU(bit_width=bits, return_quant_tensor=True),
        torch.nn.Flatten(),
        qnn.QuantLinear(256, 10, **options),
    )
    for _ in range(4):
        network(torch.tensor(images(64)))
    return network.eval()


@pytest.mark.parametrize("export", [export_onnx_qcdq, export_qonnx])
@pytest.mark.parametrize("bits", [8, 4])
@pytest.mark.parametrize(
    "bias", [{}, {"bias_quant": Int32Bias}], ids=["float-bias", "integer-bias"]
)
def test_brevitas(export, bits, bias):
    network = trained(bits, **bias)
    # The newer exporter takes no quantized bias in standard ONNX.
    options = {"dynamo": False} if bias else {}
    export(network, torch.tensor(X[:1]), "in.onnx", **options)
    said = opt("-O", "--quantize", "in.onnx", "-o", "out.json")
    assert [kind for kind in layers_of("out.json") if kind not in ("Flatten", "Reshape")] == [
        "Dequantize", "IntConv", "IntConv", "IntDense", "Quantize"
    ]  # fmt: skip
    np.save("x.npy", X)
    run("out.json", "-i", "x.npy", "-o", "y.npy")
    decibels = snr_db(np.load("y.npy"), network(torch.tensor(X)).detach().numpy())
    print(export.__name__, bits, list(bias), f"{decibels:.1f} dB")
    assert decibels > (50 if bias or bits == 8 else 30)
    assert ("integer biases" in said) == (bits == 4 and not bias)


def chain(n, x):
    y = n.op("Relu", n.conv(x, (8, 3, 3, 3), bias=True))
    y = n.op("MaxPool", y, kernel_shape=[2, 2], strides=[2, 2])
    y = n.op("Relu", n.conv(y, (8, 8, 3, 3), bias=True))
    return n.op("Gemm", n.op("Flatten", y), n.random(10, 128), n.random(10), transB=1)


@pytest.mark.parametrize("network", [chain, residual])
@pytest.mark.parametrize("widths", [{}, {"weight_bits": 4, "activation_bits": 5}], ids=str)
def test_finn_computes_what_we_do(network, widths):
    build(network, 1)
    quantize("--max-drop", 100, arithmetic={"zero_points": False, **widths})
    assert "FINN" not in opt("out.json", "--qonnx", "-o", "out.onnx")
    model = cleanup_model(ModelWrapper("out.onnx")).transform(ConvertQONNXtoFINN())
    assert "Quant" not in {node.op_type for node in model.graph.node}
    first, last = model.graph.input[0].name, model.graph.output[0].name
    got = np.concatenate([execute_onnx(model, {first: x[None]})[last] for x in X[:8]])
    assert snr_db(got, result_of("out.json", X[:8])) > 35
