"""Finds the programs, and is what pip puts on the PATH in their place."""

import os
import shutil
import signal
import sys
from pathlib import Path


def path_of(name: str) -> str:
    """The wheel's own, or in a checkout the one on the PATH."""
    folders = [str(Path(__file__).with_name("bin")), *os.get_exec_path()]
    path = shutil.which(name, path=os.pathsep.join(folders))
    if path is None:
        raise FileNotFoundError(f"{name} is neither in this package nor on the PATH")
    return path


def _become(name: str) -> None:
    # Python ignores these, and so would the program.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = Path(__file__).with_name("bin") / name
    os.execv(program, [name, *sys.argv[1:]])


def explore() -> None:
    _become("ceras-explore")


def opt() -> None:
    _become("ceras-opt")


def run() -> None:
    _become("ceras-run")


def studio() -> None:
    _become("ceras-studio")
