"""Write seeds for the fuzzers. Usage: make_corpus.py CERAS_OPT FOLDER"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from cases import CASES


def main(program: str, folder: Path) -> None:
    models, weights = folder / "model", folder / "weights"
    for corpus in (models, weights):
        corpus.mkdir(parents=True, exist_ok=True)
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
