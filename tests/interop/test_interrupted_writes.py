"""A signal or a full disk at any point leaves the old model or the new one, whole."""

import itertools
import shutil
import signal
import subprocess
from pathlib import Path

import onnx
import pytest

from judge import PROGRAM, SANITIZED, opt
from net import Net
from networks import small_cnn
from pausing import TRACEABLE, files_in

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

    # strace makes the k-th call fail.
    for k in itertools.count(1):
        path = shutil.copytree("old", Path(f"run{k}")) / name
        strace = ["strace", "-o", "trace", "-e", f"inject={fault}:when={k}"]
        command = [PROGRAM, "--fuse-bn", path, "-o", path, "--weights", weights, "--quiet"]
        done = subprocess.run([*strace, *command], capture_output=True, text=True, env=TRACEABLE)
        assert contents(path) in {0: [new], 1: [old]}.get(done.returncode, [old, new])
        if done.returncode == 1:
            assert "No space left" in done.stderr
            assert not list(path.parent.glob(".*"))
        trace = Path("trace").read_text()
        if "INJECTED" not in trace and "SIGKILL" not in trace:
            break
    assert k > 2
    assert done.returncode == 0


def signalled(name, call, k, command, ignored=False):
    def inherit():  # A test run in the background has SIGINT ignored.
        signal.signal(signal.Signals[name], signal.SIG_IGN if ignored else signal.SIG_DFL)

    strace = ["strace", "-o", "trace", "-e", f"inject={call}:signal={name}:when={k}"]
    return subprocess.run([*strace, *command], env=TRACEABLE, preexec_fn=inherit).returncode


@pytest.mark.parametrize(
    ("name", "call", "model"),
    [
        ("SIGINT", "/^rename", "m.onnx"),
        ("SIGINT", "/^mkdir", "m.json"),
        ("SIGTERM", "/^rename", "m.json"),
        ("SIGTERM", "flock", "m.json"),
        ("SIGHUP", "fchmod", "m.onnx"),
    ],
)
def test_signal_leaves_no_temporary_files(name, call, model):
    Path("old").mkdir()
    flags = ["--weights", "external", "--verify", "--quiet"]
    opt(small_cnn(), "-o", f"old/{model}", *flags)
    opt("-O", "in.onnx", "-o", shutil.copytree("old", Path("new")) / model, *flags)
    old, new = files_in("old"), files_in("new")
    for k in itertools.count(1):
        folder = shutil.copytree("old", Path(f"run{k}"))
        code = signalled(name, call, k, [PROGRAM, "-O", "in.onnx", "-o", folder / model, *flags])
        assert files_in(folder) in (old, new, new | {"m.dot": old["m.dot"]})
        if code == 0:
            break
        assert code == -signal.Signals[name]
    assert k > 1


@pytest.mark.skipif(SANITIZED, reason="UBSan probes memory with writes of its own")
@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize(
    ("program", "flag"), [("ceras-opt", "--emit-cpp"), ("ceras-run", "--dump")]
)
def test_signal_leaves_no_half_written_folder(program, flag, k):
    command = [PROGRAM.with_name(program), small_cnn(), "--quiet", flag, "a/b"]
    assert signalled("SIGINT", "write", k, command) == -signal.SIGINT
    assert sorted(files_in()) == ["in.onnx", "trace"]


def test_ignored_signal_stays_ignored():
    command = [PROGRAM, small_cnn(), "--quiet", "-o", "m.onnx"]
    assert signalled("SIGHUP", "write", 1, command, ignored=True) == 0
    assert Path("m.onnx").exists()


def test_weights_of_the_input_are_never_overwritten():
    n = Net("pair")
    n.output(n.conv_bn(n.input(1, 2, 4, 4), (2, 2, 3, 3)))
    onnx.save(n.model(), "source.onnx")
    opt("source.onnx", "-o", "model.json", "--weights", "external")
    shutil.copy("model.json", "backup.json")
    before = contents("backup.json")
    message = opt("-O", "backup.json", "-o", "model.json", "--weights", "external")
    assert "holds the weights of 'backup.json'" in message
    assert contents("backup.json") == before
