"""--emit-cpp: the code is built, run, and judged by ONNX Runtime."""

import json
import platform
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from judge import ROOT, SANITIZED, assert_close, opt, session
from net import Net
from networks import every_kernel, save, small_cnn
from projects import EXACT_FLAGS, QUICK_FLAGS, build, call, self_test, stored_sample

TARGET = ROOT / "examples/targets/ultra96-conv.json"
compiles = pytest.mark.skipif(SANITIZED, reason="the plain build's tests compile the same code")

PLAIN_DRIVER = """
#include <algorithm>
#include "circuit.hpp"
void fpga_conv(const ceras::generated::Job& job) {
  const auto& conv = job.operation();
  const auto x = conv.operand(0), w = conv.operand(1), bias = conv.operand(2);
  const int64_t inputs = w.layout.dim(1), k = w.layout.dim(2), n = x.layout.dim(2);
  const int64_t pad = conv.attribute("pads").integer();
  for (int64_t at = 0; at < job.result().layout.count(); ++at) {
    const int64_t output = at / n / n;
    float sum = bias.data ? bias.floats()[output] : 0;
    const float* filter = w.floats() + output * inputs * k * k;
    for (int64_t tap = 0; tap < inputs * k * k; ++tap) {
      const int64_t r = at / n % n + tap / k % k - pad, c = at % n + tap % k - pad;
      if (r >= 0 && r < n && c >= 0 && c < n)
        sum += x.floats()[(tap / k / k * n + r) * n + c] * filter[tap];
    }
    for (const auto& next : job.operations) {
      if (!std::strcmp(next.type, "HardSwish")) sum *= std::clamp(sum / 6 + 0.5F, 0.F, 1.F);
      if (!std::strcmp(next.type, "Add"))
        sum += next.operand(next.operand(0).source < 0 ? 0 : 1).floats()[at];
    }
    job.result().floats()[at] = sum;
  }
  std::printf("driven: %zu\\n", job.operations.size());
}
"""

COUNTING_MAIN = """
#include <cstdlib>
#include <vector>
#include "model.hpp"
static bool running = false;
extern "C" void* __libc_malloc(size_t);
extern "C" void* __libc_calloc(size_t, size_t);
extern "C" void* malloc(size_t n) { return running ? (std::abort(), nullptr) : __libc_malloc(n); }
extern "C" void* calloc(size_t a, size_t b) {
  return running ? (std::abort(), nullptr) : __libc_calloc(a, b);
}
int main() {
  ceras::generated::Model model(2);
  std::vector<float> x(3 * 144), y(8 * 144);
  running = true;
  model.run(x.data(), y.data());
  running = false;
  return y[0] > 0 ? 0 : 1;
}
"""


def emit(*flags, source="in.onnx"):
    """Returns ONNX Runtime's outputs for the self-test's first sample."""
    runtime = session(source)
    (port,) = runtime.get_inputs()
    x = np.random.default_rng(0).standard_normal(port.shape, np.float32)
    np.save("x.npy", x)
    opt(*flags, source, "--emit-cpp", "cpp", "--samples", "x.npy")
    return runtime.run(None, {port.name: x})


def assert_saved(wanted):
    for got, want in zip(stored_sample("cpp", wanted), wanted):
        assert_close(got, want)


@compiles
def test_every_kernel_and_a_self_test_that_can_fail():
    wanted = emit("-O", source=every_kernel())
    build("cpp", *EXACT_FLAGS)
    assert "The outputs match." in self_test("cpp", "--save", "y", "--threads", 2, "--repeat", 2)
    assert_saved(wanted)
    if platform.machine() == "x86_64":
        assert "vfmadd231ps %ymm" in call("cpp", "objdump", "-d", "kernels.o")
        call("cpp", "qemu-x86_64", "-cpu", "Nehalem", "./a.out")

    weights = Path("cpp/weights.bin")
    values = np.fromfile(weights, np.float32)
    values[40] += 0.1
    values.tofile(weights)
    assert "WRONG" in self_test("cpp", code=3)
    values[:-1].tofile(weights)
    assert "cut short" in self_test("cpp", code=1)
    weights.unlink()
    assert "cannot open weights.bin" in self_test("cpp", code=1)


@compiles
def test_cortex_a53():
    wanted = emit("-O", source=every_kernel())
    build("cpp", *EXACT_FLAGS, "-mcpu=cortex-a53", "-static", compiler="aarch64-linux-gnu-g++")
    code = call("cpp", "aarch64-linux-gnu-objdump", "-d", "kernels.o")
    assert sum("fmla" in line and ".4s" in line for line in code.splitlines()) > 100
    call("cpp", "qemu-aarch64", "-cpu", "cortex-a53", "./a.out", "--save", "y", "--threads", 2)
    assert_saved(wanted)


@compiles
def test_the_code_for_sixteen_lanes():
    wanted = emit("-O", source=every_kernel())
    build("cpp", *QUICK_FLAGS[:-1], "-DCERAS_LANES=16", "-Wno-psabi")
    self_test("cpp", "--save", "y", "--threads", 3)
    assert_saved(wanted)


@compiles
def test_replacing_a_driver():
    wanted = emit("-O", "--target", TARGET, source=small_cnn())
    build("cpp", *QUICK_FLAGS)
    assert "driven" not in self_test("cpp")

    driver = Path("cpp/driver_fpga_conv.cpp")
    driver.write_text(driver.read_text().replace("job.runOnCpu();", "(void)job;"))
    build("cpp", *QUICK_FLAGS)
    self_test("cpp", code=3)

    driver.write_text(PLAIN_DRIVER)
    emit("-O", "--target", TARGET)
    assert driver.read_text() == PLAIN_DRIVER
    build("cpp", *QUICK_FLAGS)
    assert self_test("cpp", "--save", "y").startswith("driven: 1\ndriven: 3\n")
    assert_saved(wanted)

    emit("-O", "--rules", "conv-add-activation", "--target", TARGET)
    build("cpp", *QUICK_FLAGS)
    self_test("cpp")


@compiles
def test_inference_allocates_nothing():
    emit("-O", "--target", TARGET, source=small_cnn())
    Path("cpp/main.cpp").write_text(COUNTING_MAIN)
    build("cpp", *QUICK_FLAGS)
    self_test("cpp")


@compiles
def test_custom_operators_embedded_weights_and_cmake():
    folder = ROOT / "examples/operators"
    source = [folder / "model.json", "--ops", folder / "operators.json", "--input-shape", "2x3x4x4"]
    opt(*source, "--emit-cpp", "cpp")
    opt(*source, "--emit-cpp", "cpp", "--embed-weights")
    assert not Path("cpp/weights.bin").exists()
    call("cpp", "cmake", "-B", "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Debug")
    call("cpp", "cmake", "--build", "build")
    call("cpp/build", "ctest", "--no-tests=error")


@compiles
def test_names_stay_text():
    names = ['a"); int x = ("', "*/ #error\n#error", "end\\", "??/", "\u202eevil", "層", "errno"]
    names += ["int", "", "a.b", "a_b", "a/b", "__x__", "9" * 500, "{}%s%n", "\r\0"]
    n = Net("names")
    x = n.input(2, 3, name=names[0])
    for _ in names:
        x = n.op("Neg", x)
    n.graph.node[-1].output[0] = names[1]
    for node, name in zip(n.graph.node, names):
        node.name = name
    unit = {"name": names[1], "op": "Neg"}
    Path("target.json").write_text(json.dumps({"name": "t", "units": [unit]}))
    wanted = emit("--target", "target.json", source=save(n, names[1]))
    assert not Path("cpp/kernels/floats.cpp").exists()
    build("cpp", *QUICK_FLAGS)
    assert names[1] in self_test("cpp", "--save", "y")
    assert_saved(wanted)


def test_one_call_for_each_layer_and_the_same_bytes_again():
    opt("-O", ROOT / "examples/digits/digits.json", "--input-shape", "1x1x8x8", "-o", "out.json")
    for folder in ("a", "deep/b"):
        opt("out.json", "--emit-cpp", folder)
    calls = Path("a/model.cpp").read_text().split("Model::runAll")[-1].count("  layer_")
    assert calls == len(json.loads(Path("out.json").read_text())["layers"])
    assert call(".", "diff", "-r", "a", "deep/b") == ""


def test_refusals_write_nothing():
    def refusal(*arguments):
        text = opt(*arguments, "--emit-cpp", "cpp", "-o", "out.json", code=1)
        assert not Path("cpp").exists() and not Path("out.json").exists()
        return text

    n = Net("open")
    assert "with --input-shape" in refusal(save(n, n.op("Relu", n.input("n", "length"))))
    n = Net("unknown")
    assert "(Det): it has no kernel" in refusal(save(n, n.op("Det", n.input(3, 3))))
    unit = {"name": "u", "op": "Conv", "call": "f(); //"}
    Path("target.json").write_text(json.dumps({"name": "t", "units": [unit]}))
    assert "cannot be the name" in refusal(small_cnn(), "--target", "target.json")
    units = [{"name": name, "op": "Conv"} for name in ("a-b", "a_b")]
    Path("target.json").write_text(json.dumps({"name": "t", "units": units}))
    assert "would share the driver" in refusal("in.onnx", "--target", "target.json")


def emit_with_calls(names, **options):
    n = Net("calls")
    x = n.input(1, 1, 4, 4)
    units = []
    for size, name in enumerate(names, 1):
        x = n.conv(x, (size, max(size - 1, 1), 1, 1))
        units.append({"name": f"u{size}", "op": "Conv", "out_channels": size, "call": name})
    Path("target.json").write_text(json.dumps({"name": "t", "units": units}))
    return opt(save(n, x), "--target", "target.json", "--emit-cpp", "cpp", **options)


@pytest.mark.parametrize(
    "name",
    [
        "stdout",
        "co_await",
        "defined",
        "uint",
        "size_t",
        "main",
        "ceras",
        "__asm__",
        "_Exit",
        "f" * 300,
    ],
    ids=lambda name: name[:12],
)
def test_call_that_is_taken(name):
    assert "cannot be the name of a C++ function" in emit_with_calls([name], code=1)
    assert not Path("cpp").exists()


@compiles
def test_call_named_like_a_macro_a_function_or_our_own_code():
    emit_with_calls(["EINVAL", "offsetof", "read", "Job", "layer_conv_1"])
    build("cpp", *QUICK_FLAGS)
    self_test("cpp")


@compiles
def test_every_name_in_the_headers_is_refused_or_compiles():
    emit_with_calls(["probe"])
    flags = ["g++", "-std=gnu++17", "-Wall", "-Wshadow", "-fsyntax-only"]
    headers = '#include "circuit.hpp"\n#include <limits>\n'
    Path("cpp/all.cpp").write_text(headers)
    seen = set(re.findall(r"\b[A-Za-z]\w*", call("cpp", *flags, "-E", "-P", "-dD", "all.cpp")))
    names = sorted(name for name in seen if not name.endswith("_t"))
    driver = "#undef {0}\nvoid {0}(const ceras::generated::Job&) {{}}\n"
    Path("cpp/all.cpp").write_text(headers + "".join(map(driver.format, names)))
    errors = call("cpp", *flags, "all.cpp", code=1)
    lines = re.findall(r"^all.cpp:(\d+):\d+: (?:error|warning)", errors, re.MULTILINE)
    taken = {names[(int(line) - 3) // 2] for line in lines}
    assert {"stdout", "int"} <= taken
    for name in taken:
        assert "has taken it" in emit_with_calls([name], code=1)


def test_driver_is_given_pads_for_auto_pad():
    n = Net("same")
    save(n, n.conv(n.input(1, 2, 8, 8), (2, 2, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER"))
    opt("in.onnx", "--target", TARGET, "--emit-cpp", "cpp")
    assert '{"pads", {0, 0, 1, 1}}' in Path("cpp/model.cpp").read_text()


def test_peoples_files_are_never_lost():
    opt(small_cnn(), "--emit-cpp", "cpp")
    for name in ("main.cpp", "model.cpp"):
        Path("cpp", name).write_text("mine")
    assert "model.cpp' has been edited" in opt("-O", "in.onnx", "--emit-cpp", "cpp", code=1)
    Path("cpp/model.cpp").rename("cpp/mine.cpp")
    assert "main.cpp' is yours" in opt("-O", "in.onnx", "--emit-cpp", "cpp")
    assert Path("cpp/main.cpp").read_text() == Path("cpp/mine.cpp").read_text() == "mine"

    onnx.save(onnx.load("in.onnx"), "weights.bin")
    assert "is not a generated file" in opt("in.onnx", "--emit-cpp", ".", code=1)
