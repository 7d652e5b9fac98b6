"""Times whole processes, and prints tables."""

import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float


def run_once(command: Sequence[object]) -> Cost | None:
    """None if the command fails. One that prints its own seconds is believed.

    GNU time reads the peak, since a child of Python inherits Python's.
    """
    with tempfile.NamedTemporaryFile("r") as peak:
        wrapped = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *map(str, command)]
        start = time.perf_counter()
        done = subprocess.run(wrapped, capture_output=True, check=False)
        seconds = time.perf_counter() - start
        if own := re.search(rb"^seconds: (\S+)$", done.stdout, re.MULTILINE):
            seconds = float(own[1])
        return None if done.returncode else Cost(seconds, int(peak.read()) * 1024 / 1e6)


def median_cost(costs: Sequence[Cost]) -> Cost:
    return Cost(statistics.median(c.seconds for c in costs), max(c.peak_mb for c in costs))


def cost_of(command: Sequence[object], runs: int = 3) -> Cost:
    costs = [run_once(command) for _ in range(runs)]
    if None in costs:
        raise SystemExit(f"failed: {command}")
    return median_cost([cost for cost in costs if cost])


def size_mb(model: Path) -> float:
    """With its external data."""
    return sum(file.stat().st_size for file in model.parent.glob(model.name + "*")) / 1e6


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    for row in [header, ["---"] + ["---:"] * (len(header) - 1), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
