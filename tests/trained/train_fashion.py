"""Train small versions of real architectures on Fashion-MNIST, and export their training form.

Usage: train_fashion.py DATA_FOLDER OUTPUT_FOLDER NAME
DATA_FOLDER is that of Debian's dataset-fashion-mnist. It takes minutes on a GPU.
The input is float32[batch, 1, 28, 28], a pixel over 255; the output is 10 logits.
"""

import gzip
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from timm.models.byobnet import ByoBlockCfg, ByobNet, ByoModelCfg, _mobileone_bcfg
from torch import nn

EPOCHS, BATCH = 20, 256
Builders = dict[str, Callable[[], nn.Module]]


def from_timm(name: str, **options: object) -> Callable[[], nn.Module]:
    return lambda: timm.create_model(name, in_chans=1, num_classes=10, exportable=True, **options)


def stacked(kind: str, stages: list[tuple[int, int]], act: str = "relu") -> Callable[[], nn.Module]:
    """`stages` gives the depth and the width of each."""
    blocks = tuple(ByoBlockCfg(type=kind, d=depth, c=width, s=2) for depth, width in stages)
    config = ByoModelCfg(blocks=blocks, stem_type="rep", stem_chs=32, stem_pool="", act_layer=act)
    return lambda: ByobNet(config, in_chans=1, num_classes=10)


def mobileone() -> nn.Module:
    blocks = _mobileone_bcfg((2, 4, 4, 1), (0.75, 0.5, 0.5, 0.5), num_conv_branches=2)
    return ByobNet(
        ByoModelCfg(blocks=blocks, stem_type="one", stem_chs=48), in_chans=1, num_classes=10
    )


MODELS: Builders = {
    "repvgg": stacked("rep", [(2, 32), (4, 48), (8, 64), (1, 256)]),
    "mobileone": mobileone,
    "mobilenet_v2": from_timm("mobilenetv2_050"),
    "efficientnet": from_timm("tinynet_e"),
}


def read(folder: Path, split: str) -> tuple[torch.Tensor, torch.Tensor]:
    def numbers(name: str, header: int) -> NDArray[np.uint8]:
        packed = (folder / f"{split}-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    images, labels = numbers("images-idx3", 16), numbers("labels-idx1", 8)
    return torch.tensor(images).view(-1, 1, 28, 28).cuda() / 255, torch.tensor(labels).long().cuda()


def train(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> None:
    optimizer = torch.optim.SGD(
        model.parameters(), 0.1, momentum=0.9, weight_decay=1e-4, nesterov=True
    )
    steps = EPOCHS * (len(images) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 0.2, total_steps=steps, pct_start=0.15
    )
    padded = nn.functional.pad(images, (2, 2, 2, 2))
    for _ in range(steps):
        chosen = torch.randint(len(images), (BATCH,), device="cuda")
        top, left = np.random.randint(5, size=2)
        x = padded[chosen, :, top : top + 28, left : left + 28]
        x = torch.where(torch.rand(BATCH, 1, 1, 1, device="cuda") < 0.5, x, x.flip(3))
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), labels[chosen], label_smoothing=0.05).backward()
        optimizer.step()
        schedule.step()


def main(models: Builders) -> None:
    data, output, name = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
    torch.manual_seed(0)
    np.random.seed(0)
    model = models[name]()
    for layer in model.modules():  # The images are small, so the stem keeps their size.
        if isinstance(layer, nn.Conv2d) and layer.in_channels == 1:
            layer.stride = (1, 1)
    train(model.cuda().train(), *read(data, "train"))
    images, labels = read(data, "t10k")
    with torch.no_grad():
        print(name, (model.eval()(images).argmax(1) == labels).float().mean().item())
    torch.onnx.export(
        model.cpu(),
        (torch.zeros(1, 1, 28, 28),),
        str(output / f"fashion_{name}.onnx"),
        input_names=["input"],
        output_names=["output"],
        dynamic_axes={"input": {0: "batch"}, "output": {0: "batch"}},
        opset_version=17,
        dynamo=False,
        do_constant_folding=False,
    )


if __name__ == "__main__":
    main(MODELS)
