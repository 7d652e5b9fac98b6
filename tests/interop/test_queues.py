"""Emitted code with drivers that return at once, on random graphs and random units."""

import random
import re
from pathlib import Path

import pytest

import projects
from circuits import placement_of, target
from judge import SANITIZED, seeds
from net import Net
from networks import save

pytestmark = pytest.mark.skipif(SANITIZED, reason="it compiles the emitted code")

# It runs each job as late as it may, and spoils the results until then.
LATE_DRIVER = r"""
#include <algorithm>
#include <deque>
#include "circuit.hpp"
#include "jobs.hpp"
using namespace ceras::generated;
static std::deque<size_t> running;
static void expect(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}
static void expectAligned(const void* data, const Layout& layout) {
  expect(reinterpret_cast<uintptr_t>(data) %% %(alignment)d == 0, "an array is not aligned");
  expect(%(strided)d || layout.span() == layout.bytes, "an array has gaps");
}
void run_%(unit)s(const Job& job) {
  const bool isFree = job.after < 0 || job.state.options.checkJobs;
  expect(isFree || std::count(running.begin(), running.end(), job.after), "after");
  running.push_back(job.index);
  expect(running.size() <= %(depth)d, "the queue is full");
  for (const Operation& operation : job.operations)
    for (const Operand& x : operation.operands) expectAligned(x.data, x.layout);
  expectAligned(job.result().data, job.result().layout);
  forEachRun(job.result(), [](std::byte* first, size_t bytes) { std::memset(first, 0x7F, bytes); });
  size_t bytes = job.result().layout.bytes;
  for (const Operation& operation : job.operations)
    for (const Operand& x : operation.operands)
      bytes += x.data && !(x.isWeight && job.keepsWeights) ? x.layout.bytes : 0;
  std::printf("job %%zu moves %%zu\n", job.index, bytes);
}
void run_%(unit)s_wait(const Job& job) {
  expect(running.front() == job.index, "the waits are out of order");
  running.pop_front();
  job.runOnCpu();
}
"""


def random_network(rng):
    n = Net(f"queued{rng.random()}")
    side = rng.choice([6, 7, 8])
    values = [(n.input(1, 4, side, side), 4)]
    for _ in range(14):
        (x, channels), (other, more) = rng.choice(values[-3:]), rng.choice(values)
        kind = rng.choice(["conv", "conv", "conv", "concat", "split", "add", "pool", "pad", "tanh"])
        if kind == "concat":
            values.append((n.op("Concat", x, other, axis=1), channels + more))
        elif kind == "split" and channels > 4:
            parts = n.multi("Split", 2, x, n.ints(4, channels - 4), axis=1)
            values += zip(parts, (4, channels - 4))
        elif kind == "add" and channels == more:
            values.append((n.add(x, other), channels))
        elif kind == "pool":
            values.append((n.op("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4), channels))
        elif kind == "pad":
            padded = n.op("Pad", x, n.ints(0, 0, 1, 1, 0, 4, 1, 1))
            values.append((n.conv(padded, (8, channels + 4, 3, 3), pads=[0] * 4), 8))
        elif kind == "tanh":
            values.append((n.op("Tanh", x), channels))
        else:
            outputs, kernel = rng.choice([4, 8, 16]), rng.choice([1, 3])
            values.append((n.conv(x, (outputs, channels, kernel, kernel), bias=True), outputs))
    read = {name for node in n.graph.node for name in node.input}
    save(n, *(name for name, _ in values if name not in read))


def random_unit(rng):
    unit = {"layout": rng.choice(["nhwc", "nhwc", "nchw"]), "strided": rng.random() < 0.7}
    unit |= {"macs_per_cycle": 16, "buffer_bytes": rng.choice([4000, 9000, 10**6])}
    unit |= {"double_buffer": rng.random() < 0.5}
    if rng.random() < 0.8:
        unit["queue"] = rng.choice([1, 2, 8])
    return unit | ({"weight_buffer_bytes": 4000} if rng.random() < 0.5 else {})


@pytest.mark.parametrize("seed", seeds(6))
def test_random_models_on_late_drivers(seed):
    rng = random.Random(seed)
    random_network(rng)
    units = {"engine": random_unit(rng) | {"then": [[], ["Add"]]}, "pool": random_unit(rng)}
    alignment = rng.choice([4, 16, 16, 64, 256])
    pool = {"name": "pool", "op": "MaxPool", **units["pool"]}
    flags = target(units["engine"], pool, clock_mhz=100, transfer_mb_s=800, alignment=alignment)
    placement = placement_of(*flags, "--emit-cpp", "cpp")
    for name, unit in units.items():
        depth = unit.get("queue", 1 + unit["double_buffer"])
        facts = {"unit": name, "depth": depth, "alignment": alignment, "strided": unit["strided"]}
        Path(f"cpp/driver_run_{name}.cpp").write_text(LATE_DRIVER % facts)
    projects.build("cpp", *projects.QUICK_FLAGS)
    for flags in ([], ["--check"]):
        moved = dict(re.findall(r"job (\d+) moves (\d+)", projects.self_test("cpp", *flags)))
        assert list(map(int, moved.values())) == [job["bus_bytes"] for job in placement["jobs"]]
