"""examples/circuit: real RTL behind the emitted code."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

from integer_networks import build, images
from judge import PROGRAM, ROOT, SANITIZED, load_json
from projects import call

EXAMPLE = ROOT / "examples/circuit"


def make(*arguments, code=0):
    settings = [f"OUT={Path('out').resolve()}", f"BIN={PROGRAM.parent}/", "CXXFLAGS=-O1"]
    return call(EXAMPLE, "make", "OBJCACHE=ccache", *settings, *arguments, code=code)


def with_tables(n, x):
    y = n.op("HardSwish", n.conv(x, (6, 3, 3, 3), bias=True, strides=[2, 2]))
    y = n.op("Tanh", n.conv(y, (9, 6, 1, 1)))
    return n.op("Flatten", n.op("GlobalAveragePool", y))


@pytest.mark.skipif(SANITIZED, reason="it compiles the emitted code")
def test_engine_is_right_and_a_wrong_rounding_is_located():
    text = make("IMAGES=20")
    assert int(re.search(r"(\d+) of 20 images", text)[1]) >= 19
    assert "equal ceras-run's, bit for bit" in text
    estimate = load_json("out/report.json")["placement"]["estimate"]["cycles"]
    assert estimate == pytest.approx(int(re.search(r"in (\d+) cycles each", text)[1]), 0.01)
    jobs = load_json("out/vectors/manifest.json")["jobs"]
    assert f"{len(jobs)} files of the simulator agree" in text
    assert any(job["origin"][1] for job in jobs) and any(job["origin"][2] for job in jobs)
    assert "RAMB" in text and "LUT" in text

    build(with_tables)
    np.savez("other.npz", image=images(64), label=np.zeros(64, np.int64))
    other = [f"{key}={os.path.abspath('other.npz')}" for key in ("SAMPLES", "CALIBRATION")]
    other += [f"MODEL={os.path.abspath('in.onnx')}", "SHAPE=1x3x8x8", "IMAGES=3"]
    assert "bit for bit" in make("classify", "bench", *other)
    assert "Table" in Path("out/cpp/driver_conv_engine.cpp").read_text()

    right = (EXAMPLE / "conv_engine.sv").read_text()
    Path("floor.sv").write_text(right.replace("(64'sd1 <<< shift) >>> 1", "0"))
    other.append(f"RTL={os.path.abspath('floor.sv')}")
    assert re.search(r"job 0, of layer 'conv_\d+': element \[0, ", make("classify", *other, code=2))
    assert re.search(r"layer '.*' differs first.*element", make("bench", *other, code=2))
