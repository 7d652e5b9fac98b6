"""Emitted C++ for an integer model gives the bits of ceras-run, on this CPU and on ARM."""

import numpy as np
import pytest

import projects
from integer_networks import build, excitation, images, quantize, result_of, swish
from judge import SANITIZED


def every_kernel(n, x):
    y = n.op("Relu", n.conv(excitation(n, x), (37, 4, 3, 3)))
    y = n.add(y, swish(n, n.conv(y, (37, 1, 3, 3), group=37)))
    y = n.op("MaxPool", n.conv(y, (70, 37, 1, 1), bias=True), kernel_shape=[2, 2])
    return n.op("Gemm", n.op("Flatten", n.op("GlobalAveragePool", y)), n.random(70, 50))


@pytest.mark.skipif(SANITIZED, reason="it compiles the emitted code")
@pytest.mark.parametrize("cpu", ["", "cortex-a53", "cortex-a76"])
def test_same_bits(cpu):
    build(every_kernel, 1)
    x = images(2, seed=3)
    np.save("x.npy", x)
    quantize("--samples", "x.npy", "--emit-cpp", "cpp")
    if cpu:
        flags = [*projects.EXACT_FLAGS, f"-mcpu={cpu}", "-static"]
        projects.build("cpp", *flags, compiler="aarch64-linux-gnu-g++")
        code = projects.call("cpp", "aarch64-linux-gnu-objdump", "-d", "kernels.o")
        assert code.count("smlal" if cpu == "cortex-a53" else "sdot") > 50
    else:
        projects.build("cpp", *projects.EXACT_FLAGS)
    emulator = ["qemu-aarch64", "-cpu", cpu] if cpu else []
    projects.call("cpp", *emulator, "./a.out", "--save", "y", "--threads", 2)
    want = result_of("out.json", x[:1])
    np.testing.assert_array_equal(projects.stored_sample("cpp", [want])[0], want)
