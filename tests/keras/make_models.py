"""Saves models from the installed Keras, each beside a .npz of inputs and of its predictions.

Usage: make_models.py FOLDER [--applications | --older]
The current Keras 3 and tf-keras save them all, as NAME-3 and NAME-2. With --older, another version
saves some, as NAME-2.13 for example. `scripts/check-full keras` runs them all, and writes the
build/models.tar.xz of which tests/keras/models.tar.xz is a copy.
"""

import argparse
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import compositions  # noqa: F401 - adds to the groups
from architectures import CUSTOM, EVERY_VERSION, REFUSED, SMALL, Builder

APPLICATIONS = [
    "MobileNetV2",
    "MobileNetV3Small",
    "EfficientNetB0",
    "ResNet50",
    "DenseNet121",
    "InceptionV3",
    "Xception",
]


def randomize(model: Any, rng: np.random.Generator) -> None:
    for weight in model.weights:
        if "kernel" in weight.name or "count" in weight.name:
            continue
        positive = "variance" in weight.name or "gamma" in weight.name
        values = (
            rng.uniform(0.5, 1.5, weight.shape) if positive else rng.normal(0, 0.3, weight.shape)
        )
        weight.assign(np.float32(values))


def calibrate(model: Any, inputs: list[np.ndarray]) -> None:
    """With statistics that fit the data, a deep model's output still depends on its input."""
    for layer in model.layers:
        if hasattr(layer, "moving_mean"):
            layer.momentum = 0.0
    model(inputs[0], training=True)


def finalize(layer: Any) -> None:
    """A Normalization reads its weights only when it is told to."""
    if hasattr(layer, "finalize_state"):
        layer.finalize_state()
    for inner in getattr(layer, "layers", []):
        finalize(inner)


def save(model: Any, stem: Path, deep: bool = False) -> None:
    rng = np.random.default_rng(0)
    randomize(model, rng)
    inputs = []
    for port in model.inputs:
        shape = [8 if deep else 2, *(size or 12 for size in port.shape[1:])]
        whole = "uint8" in str(port.dtype)
        inputs.append(
            rng.integers(0, 256, shape, np.uint8)
            if whole
            else rng.standard_normal(shape, np.float32)
        )
    if deep:
        inputs[0] = inputs[0] * 60 + 128
        calibrate(model, inputs)
        inputs[0] = inputs[0][:2]
    finalize(model)
    results = model.predict(inputs if len(inputs) > 1 else inputs[0], verbose=0)
    arrays: dict[str, Any] = {f"in{i}": x for i, x in enumerate(inputs)}
    arrays |= {f"out{i}": y for i, y in enumerate(tf.nest.flatten(results))}
    np.savez(f"{stem}.npz", **arrays)
    # Keras 2 cannot write an ellipsis to a .keras file.
    for extension in ("h5",) if stem.name.startswith("ellipses-2") else ("keras", "h5"):
        model.save(f"{stem}.{extension}")


def save_group(builders: dict[str, Builder], k: Any, folder: Path, version: object) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, builder in builders.items():
        k.backend.clear_session()
        k.backend.set_image_data_format("channels_last")
        k.utils.set_random_seed(0)
        save(builder(k), folder / f"{name}-{version}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--applications", action="store_true")
    parser.add_argument("--older", action="store_true")
    args = parser.parse_args()
    if args.older:
        save_group(EVERY_VERSION, keras, args.folder / "small", keras.__version__.rsplit(".", 1)[0])
        return
    import tf_keras

    groups = {"small": SMALL | EVERY_VERSION, "custom": CUSTOM, "refused": REFUSED}
    for version, k in ((3, keras), (2, tf_keras)):
        for group, builders in groups.items():
            save_group(builders, k, args.folder / group, version)
        k.backend.set_image_data_format("channels_last")
        suffix = "weights.h5" if version == 3 else "h5"
        SMALL["tokens"](k).save_weights(f"{args.folder}/refused/only-{version}.{suffix}")
        for name in APPLICATIONS if args.applications else []:
            (args.folder / "applications").mkdir(exist_ok=True)
            side = 299 if name in ("InceptionV3", "Xception") else 224
            model = getattr(k.applications, name)(weights=None, input_shape=(side, side, 3))
            save(model, args.folder / "applications" / f"{name}-{version}", deep=True)


if __name__ == "__main__":
    main()
