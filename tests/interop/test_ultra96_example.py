"""examples/ultra96: the 16x16 engine in Verilator and Yosys."""

from pathlib import Path

import numpy as np
import pytest

from integer_networks import swish
from judge import PROGRAM, ROOT, SANITIZED, load_json
from net import Net
from networks import save
from projects import call

EXAMPLE = ROOT / "examples/ultra96"
pytestmark = pytest.mark.skipif(SANITIZED, reason="it compiles the emitted code")


def make(*arguments, code=0):
    here = Path.cwd()
    settings = [f"OUT={here}/out", f"MODEL={here}/in.onnx", f"CALIBRATION={here}/c.npy"]
    settings += [f"BIN={PROGRAM.parent}/", "CXXFLAGS=-O1", "OBJCACHE=ccache"]
    return call(EXAMPLE, "make", *settings, *arguments, code=code)


def small_detector_body():
    n = Net("engine")
    x = swish(n, n.conv(n.input(1, 3, 40, 36), (32, 3, 5, 3), bias=True, strides=[2, 1]))
    left, right = n.multi("Split", 2, x, axis=1)
    left = n.add(left, n.op("Relu", n.conv(left, (16, 16, 3, 3), bias=True)))
    x = n.op("Concat", left, swish(n, n.conv(right, (32, 16, 1, 1))), x, axis=1)
    x = n.op("Relu", n.conv(x, (208, 80, 3, 3), bias=True, strides=[2, 2]))
    x = n.op("Relu", n.conv(x, (208, 1, 3, 3), bias=True, group=208))
    save(n, n.conv(x, (10, 208, 1, 1), bias=True))
    np.save("c.npy", np.random.RandomState(0).normal(size=(64, 3, 40, 36)).astype("f"))


def test_a_frame_is_equal_and_takes_the_estimated_time():
    small_detector_body()
    make("frame")
    frame, placement = load_json("out/frame.json"), load_json("out/report.json")["placement"]
    assert frame["equal"] and placement["mac_share"] == 1
    assert frame["estimated_cycles"] == pytest.approx(frame["cycles"], 0.01)
    assert frame["bus_bytes"] == placement["bus_bytes"]
    assert frame["flushed_bytes"] + frame["invalidated_bytes"] < frame["bus_bytes"] / 4
    jobs = placement["jobs"]
    assert any(job["channels"][0] for job in jobs) and any(job["rows"][0] for job in jobs)

    stalled = call("out/cpp", "../engine/frame", "../stalled.json", 0, "--stall")
    assert load_json("out/stalled.json")["cycles"] > frame["cycles"], stalled

    # The simulation notices a cache that was not flushed.
    source = (EXAMPLE / "driver.cpp").read_text()
    Path("lazy.cpp").write_text(
        source.replace("job.forEachToFlush", "if (false) job.forEachToFlush")
    )
    assert "The first wrong layer" in make("frame", f"DRIVER={Path('lazy.cpp').resolve()}", code=2)
    assert not load_json("out/frame.json")["equal"]


def test_engine_fits_the_chip():
    assert "DSPs: 290 of 360" in make("synth")


def test_program_for_the_board_compiles():
    small_detector_body()
    make("sources")
    flags = ["-std=c++17", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-Iout/cpp"]
    call(".", "aarch64-linux-gnu-g++", *flags, EXAMPLE / "run.cpp", EXAMPLE / "driver.cpp")
