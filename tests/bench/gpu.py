"""ceras-run --device webgpu beside PyTorch on the same NVIDIA card, at batch 1 in float32.

Usage: gpu.py CERAS_OPT [MODEL...]
Both are timed from an input in host memory to an output there.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torchvision

from measure import print_table

MODELS = ["resnet50", "resnet18", "mobilenet_v2", "mobilenet_v3_small", "efficientnet_b0"]
REPEAT = 200


def median_ms(infer: Callable[[], object]) -> float:
    times = []
    for _ in range(20 + REPEAT):
        start = time.perf_counter()
        infer()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[20:])


def peer_ms(model: torch.nn.Module, x: torch.Tensor) -> tuple[float, float]:
    """Eager, and replayed as a CUDA graph. Neither may use TF32."""
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    model, staged = model.cuda(), x.cuda()
    eager = median_ms(lambda: model(x.cuda()).cpu())
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = model(staged)
    return eager, median_ms(lambda: (staged.copy_(x), graph.replay(), y.cpu()))


def calibrated(name: str) -> torch.nn.Module:
    """With statistics that fit the data, the output depends on the input."""
    torch.manual_seed(0)
    model = torchvision.models.get_model(name)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    model(torch.randn(8, 3, 224, 224))
    return model.eval()


def benchmark(program: Path, name: str, folder: Path) -> tuple[str, list[str]]:
    model, x = calibrated(name), torch.randn(1, 3, 224, 224)
    want, other = model(x).numpy(), model(torch.randn_like(x)).numpy()
    torch.onnx.export(model, (x,), folder / "in.onnx", dynamo=False)
    np.save(folder / "x.npy", x.numpy())
    subprocess.run([program, "-q", "-O", "in.onnx", "-o", "m.json"], cwd=folder, check=True)
    flags = f"m.json -q -i x.npy -o y.npy --device webgpu --repeat {REPEAT} --report r.json"
    subprocess.run([program.with_name("ceras-run"), *flags.split()], cwd=folder, check=True)
    report = json.loads((folder / "r.json").read_text())
    error = np.linalg.norm(np.load(folder / "y.npy") - want) / np.linalg.norm(other - want)
    ours = report["median_ms"]
    cells = [f"{ms:.2f} ({ours / ms:.2f})" for ms in peer_ms(model, x)]
    return report["device"], [name, f"{ours:.2f}", *cells, f"{error:.0e}"]


def main() -> None:
    program = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        results = [benchmark(program, name, Path(folder)) for name in sys.argv[2:] or MODELS]
    title = f"Milliseconds on {results[0][0]}; PyTorch {torch.__version__} (ours over it)"
    header = ["model", "ours", "PyTorch", "as a CUDA graph", "error"]
    print_table(title, header, [row for _, row in results])


if __name__ == "__main__":
    main()
