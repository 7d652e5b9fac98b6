"""A job fails before it learns, shows that it is alive, and bounds what it reads and holds."""

import os
import pty
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import projects
from integer_networks import build, images, quantize, residual, result_of
from judge import PROGRAM, SANITIZED, opt
from net import Net
from networks import save
from pausing import TRACEABLE
from pictures import folder_of


def convolution(*shape, opset=17, last="Relu"):
    n = Net("conv", opset)
    return save(n, n.op(last, n.conv(n.input(*shape), (4, 3, 3, 3))))


def open_size():
    convolution("n", 3, "h", "w")
    return ["--emit-cpp", "cpp"], 1, "--input-shape"


def bad_name():
    return ["--emit-cpp", "cpp", "--name", "class"], 1, "--name"


def file_in_the_way():
    Path("cpp").mkdir()
    Path("cpp/model.cpp").write_text("mine")
    return ["--emit-cpp", "cpp"], 1, "is not a generated file"


def no_kernel():
    convolution("n", 3, 8, 8, last="Det")
    return ["--emit-cpp", "cpp"], 1, "Det"


def opset_too_old():
    convolution("n", 3, 8, 8, opset=9, last="Hardmax")
    return ["-o", "out.onnx"], 1, "needs opset 13"


def damaged_sample():
    Path(folder_of(300, size=(8, 8)), "299.png").write_bytes(b"\x89PNG")
    return ["--samples", "photos"], 1, "photos/299.png"


def output_is_an_input():
    Path("a.json").write_text("{}")
    return ["--arithmetic", "a.json", "-o", "a.json"], 1, "would destroy the input"


@pytest.mark.parametrize(
    "fault",
    [
        open_size,
        bad_name,
        file_in_the_way,
        no_kernel,
        opset_too_old,
        damaged_sample,
        output_is_an_input,
    ],
)
def test_request_is_checked_before_learning(fault):
    """Only the quantizer looks for NaN in its data, so any other error came before it."""
    convolution("n", 3, 8, 8)
    np.save("x.npy", x := images(16))
    x[9, 0, 0, 0] = np.nan
    np.save("nan.npy", x)
    job = ["-O", "--quantize", "in.onnx", "--calibration", "nan.npy"]
    assert "NaN" in opt(*job, code=1)
    flags, code, cause = fault()
    assert cause in opt(*job, *flags, code=code)


@pytest.mark.skipif(SANITIZED, reason="it compiles the emitted code")
def test_dynamic_batch_is_emitted_as_one():
    build(residual, "batch")
    quantize("--target", "int8-engine", "--fit", "--emit-cpp", "cpp")
    projects.build("cpp", *projects.EXACT_FLAGS)
    assert "right bits" in projects.self_test("cpp")
    assert result_of("out.json", images(3)).shape == (3, 5)


def test_each_photo_is_decoded_once():
    build(residual)
    trace = ["strace", "-f", "-o", "trace", "-e", "trace=openat", PROGRAM, "in.onnx", "-O"]
    flags = ["--hard-swish", "--recover", "--quantize", "--html", "page.html", "--html-pictures"]
    data = ["--calibration", folder_of(20), "--samples", "./photos/"]
    subprocess.run([*trace, *flags, *data], check=True, env=TRACEABLE)
    # A listing only looks at the first bytes, through a stream that opens files in another way.
    whole = re.findall(r'(\d+\.png)", O_RDONLY\|O_CLOEXEC', Path("trace").read_text())
    assert sorted(whole) == [f"{i:03}.png" for i in range(20)]


@pytest.mark.skipif(SANITIZED, reason="it would take minutes")
def test_progress_moves_within_one_layer():
    n = Net("wide")
    save(n, n.op("Gemm", n.input(1, 3072), n.random(2048, 3072), transB=1))
    np.save("x.npy", np.random.default_rng(0).standard_normal((64, 3072), np.float32))
    ours, theirs = pty.openpty()
    command = [PROGRAM, "--quantize", "in.onnx", "--calibration", "x.npy", "--threads", "1"]
    shown = b""
    with subprocess.Popen(command, stderr=theirs), suppress(OSError):
        os.close(theirs)
        while piece := os.read(ours, 1 << 16):
            shown += piece
    percents = [int(number) for number in re.findall(rb"rounding weights: (\d+)%", shown)]
    assert percents == sorted(percents)
    assert len({percent // 25 for percent in percents if percent < 100}) >= 3


@pytest.mark.skipif(SANITIZED, reason="a sanitizer keeps freed memory")
def test_memory_does_not_grow_with_threads_times_layers():
    n = Net("deep")
    y = n.input(1, 4, 128, 128)
    for _ in range(40):
        turn = np.linalg.qr(n.rng.normal(size=(4, 4)))[0].reshape(4, 4, 1, 1)
        y = n.conv(y, turn.shape, n.const(turn))
    save(n, y)
    np.save("x.npy", np.random.default_rng(0).standard_normal((16, 4, 128, 128), np.float32))
    peaks = []
    for threads in (1, 16):
        job = ["--quantize", "in.onnx", "--calibration", "x.npy", "-o", f"{threads}.onnx"]
        opt("-f", "%M", "-o", "peak", PROGRAM, *job, "--threads", threads, program="/usr/bin/time")
        peaks.append(int(Path("peak").read_text()))
    assert peaks[1] < 2.5 * peaks[0]
    assert Path("1.onnx").read_bytes() == Path("16.onnx").read_bytes()
