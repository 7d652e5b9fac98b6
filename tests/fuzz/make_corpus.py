"""Write seeds for the fuzzers. Usage: make_corpus.py CERAS_OPT FOLDER"""

import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

import lite_networks
from cases import CASES
from integer_networks import NETWORKS, build, quantize
from lite import Lite
from test_quantized_exchange import UNSIGNED, quantized_by_runtime

RULES = [
    "Relu(Add(c:Conv(x, w, b?), skip))\nc.kernel_shape == [1, 1] and not const(skip)\n",
    "Mul(y, 6)\ny.shape[-1] % 2 in [0] or y.dtype != 'bool'\n-(y / 1e-1 - y * 4)",
    "c:Conv(x, w, strides=s)\nlen(s) >= 2\nConv(x, Pad(w, pads=[0,0,1,1,0,0,1,1]), ...c, pads=s)",
    "p:MaxPool(Mul(Relu(x), k))\nk.value > 0\nClip(MaxPool(x, ...p), min=0) * Reshape(k, [1])",
]


def write_quantized(models: Path) -> None:
    """Our integer layers, and the three ways that ONNX has of saying them."""
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for network in NETWORKS:
            stem = models / network.__name__
            build(network, 1)
            quantize("--no-dot", output=f"{stem}-integers.json")
            quantize("--no-dot", output=f"{stem}-qdq.onnx")
            quantize("--no-dot", "--qonnx", output=f"{stem}-qonnx.onnx")
        for network in list(NETWORKS)[:4]:
            quantized_by_runtime(network, "QOperator", **UNSIGNED)
            shutil.copy("in.onnx", models / f"{network.__name__}-qoperator.onnx")


def write_tflite(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for network, dtypes in lite_networks.NETWORKS.items():
        for dtype in dtypes:
            net = Lite(dtype)
            net.save(*network(net), path=folder / f"{network.__name__}-{dtype}.tflite")


def main(program: str, folder: Path) -> None:
    models, rules, weights = folder / "model", folder / "rules", folder / "weights"
    for corpus in (models, rules, weights):
        corpus.mkdir(parents=True, exist_ok=True)
    for index, rule in enumerate(RULES):
        (rules / str(index)).write_text(rule)
    shutil.copy(Path(__file__).parents[1] / "formats/v1/custom-layers.json", models)
    shutil.copy(Path(__file__).parents[1] / "formats/v2/integers.json", models)
    write_quantized(models.resolve())
    write_tflite(folder / "tflite")
    for case in CASES:
        source = case.write(models)
        as_json = source.with_suffix(".json")
        subprocess.run([program, source, "-o", as_json, "-q", "--no-dot"], check=True)
    for example in (Path(__file__).parents[2] / "examples/passes").glob("*.json"):
        shutil.copy(example, models)
    for source in Path("/usr/share/libonnx-testdata/data/node").glob("*/model.onnx"):
        shutil.copy(source, models / f"{source.parent.name}.onnx")

    grid = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.save(weights / "plain.npy", grid)
    np.save(weights / "columns.npy", grid.T)
    np.savez(weights / "stored.npz", x=grid, y=grid.astype(np.int8))
    np.savez_compressed(weights / "deflated.npz", x=grid)
    save_file({"x": grid, "y": grid.astype(np.float16)}, weights / "two.safetensors")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
