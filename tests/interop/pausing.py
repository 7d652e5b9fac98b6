"""Holds a program still at a chosen point, so that a test can act at just that moment."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from judge import PROGRAM

# LeakSanitizer cannot run under strace.
TRACEABLE = os.environ | {"ASAN_OPTIONS": "detect_leaks=0:exitcode=99"}


@contextmanager
def paused(call, *arguments, when=1, path=None, program=PROGRAM):
    """Yields the process after its `when`-th system call of that name, on `path` if one is given.

    After the block the process has ended, and its `text` is what it printed.
    """
    trace = Path("paused.trace")
    trace.write_text("")
    strace = ["strace", "-o", trace, "-e", f"inject={call}:signal=STOP:when={when}"]
    strace += ["--quiet=all", "-P", path] if path else []
    with subprocess.Popen(
        [*strace, program, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=TRACEABLE,
        start_new_session=True,
    ) as process:
        try:
            while "stopped by SIGSTOP" not in trace.read_text():
                assert process.poll() is None, process.stdout.read()
                time.sleep(0.005)
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGCONT)
            process.text = process.communicate(timeout=300)[0]
            trace.unlink()


def files_in(folder="."):
    """The contents of every file below `folder`, hidden ones too, and None for each folder."""
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in Path(folder).rglob("*")
    }
