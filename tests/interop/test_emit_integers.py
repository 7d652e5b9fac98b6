"""Emitted C++ for an integer model gives the bits of ceras-run, on this CPU and on ARM."""

import re
from pathlib import Path

import numpy as np
import pytest

import projects
from integer_networks import build, excitation, images, quantize, result_of, swish
from judge import SANITIZED


def every_kernel(n, x):
    y = n.op("Relu", n.conv(excitation(n, x), (37, 4, 3, 3)))
    y = n.add(y, swish(n, n.conv(y, (37, 1, 3, 3), group=37)))
    y = n.conv(n.conv(y, (20, 37, 1, 1), pads=[1, 2, 2, 2]), (25, 20, 3, 3))
    y = n.op("MaxPool", n.conv(y, (70, 25, 1, 1), bias=True), kernel_shape=[2, 2])
    return n.op("Gemm", n.op("Flatten", n.op("GlobalAveragePool", y)), n.random(70, 50))


TOOLS = {
    "": ("", [], [], ""),
    "cortex-a53": ("aarch64-linux-gnu-", [], ["qemu-aarch64"], "smlal"),
    "cortex-a76": ("aarch64-linux-gnu-", [], ["qemu-aarch64"], "sdot"),
    "cortex-a9": ("arm-linux-gnueabihf-", ["-mfpu=neon", "-Wno-psabi"], ["qemu-arm"], "vmlal.s16"),
}
compiles = pytest.mark.skipif(SANITIZED, reason="it compiles the emitted code")


@compiles
@pytest.mark.parametrize("cpu", TOOLS)
def test_same_bits(cpu):
    prefix, flags, emulator, instruction = TOOLS[cpu]
    if cpu:
        flags, emulator = [*flags, f"-mcpu={cpu}", "-static"], [*emulator, "-cpu", cpu]
    build(every_kernel, 1)
    x = images(2, seed=3)
    np.save("x.npy", x)
    for arithmetic in ["int8", {"rounding": "half_even"}, "tflite"]:
        quantize("--samples", "x.npy", "--emit-cpp", "cpp", arithmetic=arithmetic)
        projects.build("cpp", *projects.EXACT_FLAGS, *flags, compiler=f"{prefix}g++")
        assert "right bits" in projects.call(
            "cpp", *emulator, "./a.out", "--save", "y", "--threads", 2
        )
        want = result_of("out.json", x[:1])
        np.testing.assert_array_equal(projects.stored_sample("cpp", [want])[0], want)
    assert projects.call("cpp", f"{prefix}objdump", "-d", "kernels.o").count(instruction) > 50


def with_floats_between(n, x):
    y = n.op("Softmax", n.conv(x, (16, 3, 3, 3)), axis=3)
    y = n.op("HardSwish", n.conv(n.op("Sin", n.op("Mul", y, y)), (16, 16, 3, 3)))
    n.graph.node[-2].name = "second"
    return n.conv(y, (16, 16, 1, 1))


@compiles
def test_self_test_names_the_first_wrong_layer():
    build(with_floats_between, 1)
    quantize("--emit-cpp", "cpp")
    projects.build("cpp", *projects.QUICK_FLAGS)
    assert "right bits" in projects.self_test("cpp")
    code = Path("cpp/model.cpp").read_text().split("void layer_second")[1]
    weights = np.fromfile("cpp/weights.bin", np.int8)
    weights[int(re.search(r"s.weights \+ (\d+)", code)[1]) + 100] ^= 16
    weights.tofile("cpp/weights.bin")
    assert "WRONG integers is 'second' with 'second/HardSwish'" in projects.self_test("cpp", code=3)
