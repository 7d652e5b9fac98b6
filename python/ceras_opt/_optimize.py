# NumPy and onnx are imported late, since each start of a program imports this package.
from __future__ import annotations

import html
import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ceras_opt._programs import path_of

if TYPE_CHECKING:
    import onnx
    from numpy.typing import ArrayLike

    File: TypeAlias = str | os.PathLike[str]
    Data: TypeAlias = File | ArrayLike | Mapping[str, ArrayLike]


class Report(dict[str, Any]):
    """The keys of `--report`. It shows itself as the program's summary."""

    def __init__(self, keys: Mapping[str, Any], summary: str) -> None:
        super().__init__(keys)
        self.summary = summary

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        accuracy, title = self["accuracy"], "{layers} layers".format(**self["after"])
        metrics = {"top1": "top-1", "map": "mAP", "miou": "mIoU"}
        if accuracy and (metric := metrics.get(accuracy["judged_by"])):
            title += ", {} {before:.2f}% &rarr; {after:.2f}%".format(metric, **accuracy)
        return f"<p><b>{title}</b></p><pre>{html.escape(self.summary)}</pre>"


class Error(RuntimeError):
    """The program's message. After a failed check there is a `report` too."""

    def __init__(self, message: str, exit_code: int = 1, report: Report | None = None) -> None:
        super().__init__(message)
        self.exit_code, self.report = exit_code, report


def _file_of(data: Data, stem: Path) -> str:
    import numpy as np

    if isinstance(data, (str, os.PathLike)):
        return os.path.abspath(data)
    if isinstance(data, Mapping):
        arrays: dict[str, Any] = dict(data)
        np.savez(f"{stem}.npz", **arrays)
        return f"{stem}.npz"
    np.save(f"{stem}.npy", data, allow_pickle=False)
    return f"{stem}.npy"


def _run(arguments: list[str], scratch: Path) -> Report:
    file = scratch / "report.json"
    command = [path_of("ceras-opt"), "--report", str(file), *arguments]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    summary, _, message = done.stderr.replace(f"{scratch}/", "").partition("ceras-opt: error: ")
    keys = file.read_text("utf-8").replace(f"{scratch}/", "") if file.exists() else None
    report = Report(json.loads(keys), summary.rstrip()) if keys else None
    file.unlink(missing_ok=True)
    if done.returncode != 0 or report is None:
        text = message.strip() or f"ceras-opt ended with {done.returncode}: {summary}{done.stdout}"
        raise Error(text, done.returncode, report)
    return report


def optimize(
    model: File | onnx.ModelProto,
    *flags: File | float,
    calibration: Data | None = None,
    samples: Data | None = None,
    labels: File | ArrayLike | None = None,
    output: File | None = None,
) -> tuple[onnx.ModelProto, Report]:
    """Run `ceras-opt FLAGS...` on a model, and return the result and the report.

    Data is a path, an array, or arrays by input name. `output` also keeps the result as a file.
    Only a `.json` one holds a circuit's integers bit for bit; what is returned is always ONNX.
    Raises Error if the program fails, and passes its warnings on.
    """
    import onnx

    with tempfile.TemporaryDirectory(prefix="ceras-opt-") as folder:
        scratch = Path(folder)
        if isinstance(model, onnx.ModelProto):
            onnx.save(model, scratch / "model.onnx")
            model = scratch / "model.onnx"
        result = scratch / "result.onnx" if output is None else Path(output).absolute()
        arguments = [os.path.abspath(model), "-o", str(result), *map(str, flags)]
        for name, data in {
            "calibration": calibration,
            "samples": samples,
            "labels": labels,
        }.items():
            if data is not None:
                arguments += [f"--{name}", _file_of(data, scratch / name)]
        report = _run(arguments, scratch)
        for warning in report["warnings"]:
            warnings.warn(str(warning), stacklevel=2)
        if result.suffix.lower() != ".onnx":
            _run([str(result), "-o", str(result := scratch / "result.onnx")], scratch)
        return onnx.load(result), report
