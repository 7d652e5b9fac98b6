from __future__ import annotations

import csv
import html
import os
import shlex
import subprocess
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ceras_opt._optimize import Error
from ceras_opt._programs import path_of

if TYPE_CHECKING:
    from concurrent.futures import Executor

    File: TypeAlias = str | os.PathLike[str]

NUMBERS = ("ms", "accuracy", "accuracy_low", "accuracy_high", "source_accuracy")
COUNTS = ("weight_bytes", "macs")
CHECK_FAILED, LIMITS_MISSED = 3, 4


@dataclass(repr=False)
class Exploration:
    """`rows` are those of results.csv. It shows itself as the program's table and plot."""

    folder: Path
    rows: list[dict[str, Any]]
    summary: str

    @property
    def best(self) -> dict[str, Any] | None:
        """The row of best.json; None if no variant meets the limits."""
        return next((row for row in self.rows if row["best"]), None)

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        plot = (self.folder / "plot.svg").read_text("utf-8")
        return f"{plot}<pre>{html.escape(self.summary)}</pre>"


def _typed(row: dict[str, str]) -> dict[str, Any]:
    # The program puts an apostrophe before what a spreadsheet would take for a formula.
    typed: dict[str, Any] = {
        key: text[1:] if text[:2] in ("'=", "'+", "'-", "'@") else text for key, text in row.items()
    }
    typed |= {key: float(row[key]) if row[key] else None for key in NUMBERS}
    typed |= {key: int(row[key]) if row[key] else None for key in COUNTS}
    return typed | {key: row[key] == "true" for key in ("pareto", "best")}


def _run(
    program: str, arguments: Sequence[str], *accepted: int
) -> subprocess.CompletedProcess[str]:
    command = [path_of(program), *arguments]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="surrogateescape")
    if done.returncode not in (0, *accepted):
        message = done.stderr.partition(f"{program}: error: ")[2].strip()
        raise Error(message or f"{program} ended with {done.returncode}", done.returncode)
    return done


def _run_variant(command: str) -> None:
    """On a worker. A result that fails its checks is kept like any other."""
    program, *arguments = shlex.split(command)
    _run(program, ["--quiet", *arguments], CHECK_FAILED, LIMITS_MISSED)


def explore(
    models: File | Sequence[File],
    *flags: File | float,
    output: File,
    vary: Mapping[str, Iterable[File | float]] | None = None,
    budget_ms: float | None = None,
    max_drop: float | None = None,
    calibration: File | None = None,
    samples: File | None = None,
    labels: File | None = None,
    executor: Executor | None = None,
) -> Exploration:
    """Run `ceras-explore FLAGS...`, with its results in the folder `output`.

    With an executor, each variant is one task. Its workers need this package, and the files under
    the same paths. What they leave undone runs here. Raises Error if the program fails.
    """
    paths = [models] if isinstance(models, (str, os.PathLike)) else models
    arguments = [os.path.abspath(path) for path in paths]
    arguments += ["-o", os.path.abspath(output), *map(str, flags)]
    arguments += [
        f"--vary={key}={','.join(map(str, values))}" for key, values in (vary or {}).items()
    ]
    named = {"budget-ms": budget_ms, "max-drop": max_drop}
    data = {"calibration": calibration, "samples": samples, "labels": labels}
    arguments += [
        f"--{flag}={value}" for flag, value in (named | data).items() if value is not None
    ]
    if executor is not None:
        commands = _run("ceras-explore", [*arguments, "--list-commands"]).stdout.split("\n")[:-1]
        tasks = [executor.submit(_run_variant, command) for command in commands]
        try:
            problems = [problem for task in tasks if (problem := task.exception())]
        finally:
            for task in tasks:
                task.cancel()
        if problems:
            message = f"{len(problems)} of the tasks failed, and run here; the first: {problems[0]}"
            warnings.warn(message, stacklevel=2)
    done = _run("ceras-explore", arguments, LIMITS_MISSED)
    for line in done.stderr.splitlines():
        warnings.warn(
            line.removeprefix("warning: ").removeprefix("ceras-explore: error: "), stacklevel=2
        )
    with Path(output, "results.csv").open(encoding="utf-8", newline="") as table:
        rows = [_typed(row) for row in csv.DictReader(table)]
    return Exploration(Path(output).absolute(), rows, done.stdout.rstrip())
