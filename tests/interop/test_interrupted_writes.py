"""A kill or a full disk at any point leaves the old model or the new one, whole."""

import itertools
import os
import shutil
import subprocess
from pathlib import Path

import onnx
import pytest

from judge import PROGRAM, SANITIZED, opt
from net import Net

FAULTS = [
    "write:signal=KILL",
    "write:error=ENOSPC",
    "/^rename:signal=KILL",
    "/^rename:error=ENOSPC",
]


def contents(path):
    """The model at `path` with its weights, as one string of bytes."""
    opt(path, "-o", "probe.onnx", "--weights", "inline", "--no-dot")
    return Path("probe.onnx").read_bytes()


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("weights", ["inline", "external"])
@pytest.mark.parametrize("name", ["model.json", "model.onnx"])
def test_replacing_the_input(name, weights, fault):
    if SANITIZED and fault.startswith("write"):
        pytest.skip("UBSan probes memory with writes of its own")
    n = Net("pair")
    n.output(n.conv_bn(n.input(1, 8, 4, 4), (8, 8, 3, 3)))
    onnx.save(n.model(), "source.onnx")
    Path("old").mkdir()
    opt("source.onnx", "-o", f"old/{name}", "--weights", "external")
    opt("--fuse-bn", "source.onnx", "-o", "new.onnx")
    old, new = contents(f"old/{name}"), contents("new.onnx")
    assert old != new

    # strace makes the k-th call fail. LeakSanitizer cannot run under it.
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0:exitcode=99"}
    for k in itertools.count(1):
        path = shutil.copytree("old", Path(f"run{k}")) / name
        strace = ["strace", "-o", "trace", "-e", f"inject={fault}:when={k}"]
        command = [PROGRAM, "--fuse-bn", path, "-o", path, "--weights", weights, "--quiet"]
        done = subprocess.run([*strace, *command], capture_output=True, text=True, env=environment)
        assert contents(path) in {0: [new], 1: [old]}.get(done.returncode, [old, new])
        if done.returncode == 1:
            assert "No space left" in done.stderr
            assert not list(path.parent.glob(".*"))
        trace = Path("trace").read_text()
        if "INJECTED" not in trace and "SIGKILL" not in trace:
            break
    assert k > 2
    assert done.returncode == 0


def test_weights_of_the_input_are_never_overwritten():
    n = Net("pair")
    n.output(n.conv_bn(n.input(1, 2, 4, 4), (2, 2, 3, 3)))
    onnx.save(n.model(), "source.onnx")
    opt("source.onnx", "-o", "model.json", "--weights", "external")
    shutil.copy("model.json", "backup.json")
    before = contents("backup.json")
    message = opt("-O", "backup.json", "-o", "model.json", "--weights", "external", code=1)
    assert "would destroy the input" in message
    assert contents("backup.json") == before
