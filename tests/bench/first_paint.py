"""Seconds from choosing a file in ceras-studio until its graph is on the screen.

Usage: first_paint.py ZOO
"""

import statistics
import sys
import time
from pathlib import Path

from measure import print_table

sys.path.append(str(Path(__file__).parents[1] / "interop"))
from studio import boxes, chromium, serving, watched_page


def main() -> None:
    rows = []
    with chromium() as browser:
        for name in ("yolov5n", "mobileone_s0"):
            times = []
            for _ in range(3):
                with serving() as address, watched_page(browser) as page:
                    page.goto(address)
                    start = time.perf_counter()
                    page.set_input_files("input[type=file]", f"{sys.argv[1]}/{name}.onnx")
                    boxes(page, "before").first.wait_for()
                    page.screenshot()
                    times.append(time.perf_counter() - start)
                    zoom = page.inner_text("#before .level")
            rows.append([name, f"{statistics.median(times):.1f}", zoom])
    print_table("On screen in ceras-studio", ["model", "seconds", "zoom"], rows)


if __name__ == "__main__":
    main()
