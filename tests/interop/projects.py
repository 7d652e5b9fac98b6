"""Builds and runs what --emit-cpp writes."""

import subprocess
from pathlib import Path

import numpy as np

EXACT_FLAGS = ["-std=c++17", "-O3", "-pthread"]
QUICK_FLAGS = ["-std=c++17", "-O1", "-pthread", "-DCERAS_LANES=4"]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]


def call(folder, *command, code=0):
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def build(folder, *flags, compiler="g++"):
    """One file at a time, so that ccache recognizes the kernels. Nothing may be printed."""
    sources = sorted(source.name for source in Path(folder).glob("*.cpp"))
    for source in sources:
        assert call(folder, "ccache", compiler, *flags, *STRICT, "-c", source) == ""
    call(folder, compiler, *flags, *(Path(source).with_suffix(".o") for source in sources))


def self_test(folder, *arguments, code=0):
    return call(folder, "./a.out", *arguments, code=code)


def stored_sample(folder, like):
    """What `--save y` wrote, typed like these arrays."""
    return [
        np.fromfile(f"{folder}/y{i}.bin", array.dtype).reshape(array.shape)
        for i, array in enumerate(like)
    ]
