"""Holds the cells that Yosys made against those of a ZU3EG. Usage: cells.py STATISTICS.txt"""

import re
import sys
from pathlib import Path

# For each resource: what the chip has, and how much of it each kind of cell takes.
RESOURCES: dict[str, tuple[int, dict[str, float]]] = {
    "LUTs": (
        70_560,
        {
            r"LUT\d|INV|SRL.*": 1,
            "RAM(32|64)X1D": 2,
            "RAM(32|64)M": 4,
            "RAM(32M16|64M8|32X16DR8|64X8SW)": 8,
        },
    ),
    "flip-flops": (141_120, {"FD.E": 1}),
    "DSPs": (360, {"DSP48E2": 1}),
    "BRAM36": (216, {"RAMB36E2": 1, "RAMB18E2": 0.5}),
}
INSIDE_SLICES = r"CARRY\d|MUXF\d|BUFG"


def main(statistics: str) -> int:
    cells = dict(re.findall(r"^ +(\S+) +(\d+)$", statistics.split("Number of cells")[-1], re.M))
    fits = True
    for resource, (limit, kinds) in RESOURCES.items():
        used = sum(
            int(cells.pop(cell)) * share
            for pattern, share in kinds.items()
            for cell in list(cells)
            if re.fullmatch(pattern, cell)
        )
        print(f"{resource}: {used:,.0f} of {limit:,}")
        fits = fits and used <= limit
    unknown = [cell for cell in cells if not re.fullmatch(INSIDE_SLICES, cell)]
    if unknown:
        print("These cells were not counted:", *unknown)
    return 0 if fits and not unknown else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).read_text()))
