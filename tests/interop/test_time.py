"""The estimate of a frame, against times that are worked out here."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import detectors
import projects
from circuits import ENGINE, multiples, placement_of, target
from integer_networks import build, quantize, swish
from judge import ROOT, SANITIZED, load_json, opt, run
from net import Net
from networks import save
from studio import tab

# A byte and a cycle each take 10 ns.
RATES = {"clock_mhz": 100, "transfer_mb_s": 100}
UNIT = {"layout": "nhwc", "macs_per_cycle": 64}
INT8 = ENGINE | UNIT | multiples(16) | {"then": [[], ["Relu"], ["Table"]]}
IMAGE, WEIGHTS, MACS = 4 * 8 * 16 * 16, 4 * 8 * 8 * 9, 8 * 8 * 9 * 16 * 16


def two_convs():
    n = Net("two")
    return save(n, n.conv(n.conv(n.input(1, 8, 16, 16), (8, 8, 3, 3)), (8, 8, 3, 3)))


def cycles(unit, **keys):
    return placement_of(*target(UNIT | unit, **RATES | keys))["estimate"]["cycles"]


def bottleneck(n, x):
    x = swish(n, n.conv(x, (32, 3, 3, 3)))
    left = swish(n, n.conv(x, (16, 32, 1, 1)))
    left = n.add(left, swish(n, n.conv(left, (16, 16, 3, 3))))
    joined = n.op("Concat", left, swish(n, n.conv(x, (16, 32, 1, 1))), axis=1)
    return n.conv(n.op("MaxPool", joined, kernel_shape=[2, 2]), (16, 32, 1, 1))


def test_without_overlap_the_times_add_up():
    two_convs()
    placement = placement_of(*target(UNIT, **RATES))
    estimate = placement["estimate"]
    moved = 2 * (2 * IMAGE + WEIGHTS)
    assert placement["bus_bytes"] == sum(job["bytes"] for job in placement["jobs"]) == moved
    assert estimate["cycles"] == moved + 2 * MACS // 64
    parts = estimate["circuit_ms"] + estimate["transfer_ms"] + estimate["cpu_ms"]
    assert estimate["total_ms"] == pytest.approx(parts, 1e-5)
    assert sum(layer["ms"] for layer in placement["layers"]) == pytest.approx(parts, 1e-5)
    assert estimate["bound"] == "bus"
    assert cycles({"job_cycles": 1000}) == estimate["cycles"] + 2000
    assert cycles({"result_cycles": 2}) == estimate["cycles"] + 2 * 2 * IMAGE // 4
    assert cycles({}, latency_cycles=50) == estimate["cycles"] + 2 * 3 * 50


def test_weights_with_a_buffer_of_their_own_are_loaded_once():
    two_convs()
    unit = UNIT | {"buffer_bytes": 6000, "weight_buffer_bytes": WEIGHTS}
    placement = placement_of(*target(unit, **RATES))
    jobs = placement["jobs"]
    assert len(jobs) > 4 and all(job["bytes"] - job["weight_bytes"] <= 6000 for job in jobs)
    assert sum(job["bytes"] for job in jobs) - placement["bus_bytes"] == (len(jobs) - 2) * WEIGHTS
    jobs = placement_of(*target(unit | {"weight_buffer_bytes": WEIGHTS // 2}, **RATES))["jobs"]
    assert {tuple(job["channels"]) for job in jobs} == {(0, 4), (4, 8)}
    layer = placement_of(*target(unit | {"weight_buffer_bytes": 100}, **RATES))["layers"][0]
    assert (
        layer["reason"] == "its smallest tile has 288 bytes of weights, and their buffer holds 100"
    )


def test_two_buffers_hide_transfers_but_not_the_first_and_last():
    two_convs()
    slow = {"macs_per_cycle": 2}
    computing = 2 * MACS // 2
    serial, overlapped = cycles(slow), cycles(slow | {"double_buffer": True})
    assert WEIGHTS < overlapped - computing < (serial - computing) / 4


def test_with_a_queue_the_cpu_works_beside_the_circuit():
    n = Net("beside")
    x = n.input(1, 8, 16, 16)
    save(n, n.add(n.op("Tanh", x), n.conv(x, (8, 8, 3, 3))))
    waiting, queued = (
        placement_of(*target({"macs_per_cycle": 64} | keys, **RATES, cpu_macs_per_s=1e8))
        for keys in ({}, {"queue": 4})
    )
    tanh = next(layer["ms"] for layer in queued["layers"] if layer["type"] == "Tanh")
    assert tanh == pytest.approx(8 * 16 * 16 / 1e5)
    assert waiting["estimate"]["total_ms"] - queued["estimate"]["total_ms"] == pytest.approx(
        tanh, 1e-3
    )


def test_a_strided_unit_joins_and_splits_for_nothing():
    n = Net("parts")
    x = n.conv(n.input(1, 16, 8, 8), (32, 16, 1, 1))
    parts = [n.conv(part, (16, 16, 3, 3)) for part in n.multi("Split", 2, x, axis=1)]
    save(n, n.conv(n.op("Concat", *parts, axis=1), (16, 32, 1, 1)))

    def moves(unit, **keys):
        placement = placement_of(*target(UNIT | unit, **RATES | keys))
        return {own["type"]: own["unit"] for own in placement["layers"] if own["macs"] == 0}

    assert moves({"strided": True}) == {"Split": "free", "Concat": "free"}
    assert moves({})["Concat"] == moves({"strided": True}, alignment=128)["Concat"] == "cpu"


def test_a_float_model_is_counted_as_its_integers_will_be():
    build(bottleneck, 1)
    flags = [*target(INT8, **RATES, arithmetic="int8"), "--fit"]
    before = placement_of("-O", *flags)
    quantize(*flags)
    after = load_json("report.json")["placement"]
    assert (before["counted_in"], after["counted_in"]) == ("int8", None)
    assert (before["bus_bytes"], before["mac_share"]) == (after["bus_bytes"], after["mac_share"])
    for key in ("total_ms", "cpu_ms", "cycles"):
        assert before["estimate"][key] == pytest.approx(after["estimate"][key], 0.02)
    assert placement_of("-O", *flags, "--emit-cpp", "cpp")["bus_bytes"] > 3 * after["bus_bytes"]


def test_nothing_that_the_cpu_runs_is_free():
    n = Net("flat")
    y = n.op("Flatten", n.conv(n.input("n", 3, 8, 8), (4, 3, 3, 3)))
    save(n, n.op("Gemm", y, n.random(5, 256), transB=1))
    quantize(*target(UNIT, {"name": "dense", "op": "Dense", **UNIT}, **RATES), "--require-target")
    layers = load_json("report.json")["placement"]["layers"]
    chores = [layer for layer in layers if layer["unit"] == "cpu"]
    assert [layer["type"] for layer in chores] == ["Quantize", "Flatten", "Dequantize"]
    assert all(layer["ms"] > 0 and layer["intended"] for layer in chores)


def test_profile_charges_a_table_where_it_runs():
    build(lambda n, x: n.conv(swish(n, n.conv(x, (64, 3, 1, 1))), (4, 64, 1, 1)))
    quantize()
    run("out.json", *target({}), "--profile", "--report", "r.json")
    assert [own["unit"] for own in load_json("r.json")["layers"][1:3]] == ["engine", "cpu"]


def test_each_advice_saves_what_it_says():
    build(bottleneck, 1)

    def placed(unit, **keys):
        rates = {"clock_mhz": 200, "transfer_mb_s": 4000, "cpu_profile": "cortex-a9"}
        return placement_of("-O", *target(unit, **rates | keys, arithmetic="int8"))

    unit = ENGINE | UNIT | {"then": [[]], "buffer_bytes": 3000}
    base = placed(unit)
    advice = {own["key"]: own["ms"] for own in base["advice"]}
    assert list(advice.values()) == sorted(advice.values(), reverse=True)
    changed = {
        "table": placed(unit | {"then": [[], ["Table"]]}),
        "buffer": placed(unit | {"buffer_bytes": 6000}),
        "bus": placed(unit, transfer_mb_s=8000),
        "lanes": placed(unit | {"macs_per_cycle": 128}),
        "double_buffer": placed(unit | {"double_buffer": True, "queue": 16}),
    }
    for key, placement in changed.items():
        saved = base["estimate"]["total_ms"] - placement["estimate"]["total_ms"]
        assert advice[key] == pytest.approx(saved, 1e-2), key
    assert "depthwise" not in advice


def test_advice_sees_the_depthwise_layers_that_fit_has_replaced():
    n = Net("mobile")
    x = n.conv(n.input(1, 64, 32, 32), (64, 1, 3, 3), group=64)
    save(n, n.conv(x, (64, 64, 1, 1)))
    rates = {"clock_mhz": 200, "transfer_mb_s": 4000, "cpu_profile": "cortex-a9"}
    placement = placement_of(
        *target(INT8 | {"macs_per_cycle": 256}, **rates, arithmetic="int8"), "--fit"
    )
    assert placement["fitted"] == {"grouped-as-blocks": 1}
    assert sum(job["macs"] for job in placement["jobs"]) == 32 * 32 * 64 * (9 * 16 + 64)
    assert "depthwise" in [own["key"] for own in placement["advice"]]


def test_trace_has_the_whole_schedule_and_no_track_does_two_things_at_once():
    build(bottleneck, 1)
    unit = ENGINE | UNIT | {"double_buffer": True, "queue": 4, "buffer_bytes": 8000}
    placement = placement_of("-O", *target(unit, **RATES), "--trace", "trace.json")
    events = load_json("trace.json")["traceEvents"]
    tracks = {own["tid"]: own["args"]["name"] for own in events if own["name"] == "thread_name"}
    spans = {
        name: sorted(
            (e["ts"], e["ts"] + e["dur"]) for e in events if e["ph"] == "X" and e["tid"] == tid
        )
        for tid, name in tracks.items()
    }
    estimate = placement["estimate"]
    for name, key in {"CPU": "cpu_ms", "bus": "transfer_ms", "engine": "circuit_ms"}.items():
        assert all(a[1] <= b[0] for a, b in itertools.pairwise(spans[name]))
        assert sum(end - start for start, end in spans[name]) == pytest.approx(
            1e3 * estimate[key], 1e-2
        )
    assert max(own[-1][1] for own in spans.values()) == pytest.approx(
        1e3 * estimate["total_ms"], 1e-4
    )
    assert len(spans["engine"]) == len(placement["jobs"])
    assert "requires --target" in opt("in.onnx", "--trace", "t.json", code=2)
    assert "clock_mhz" in opt("in.onnx", *target({}), "--trace", "t.json", code=1)


def test_summary_leads_with_the_time_and_is_short():
    detectors.export(detectors.anchored)
    np.save("x.npy", np.random.RandomState(0).uniform(size=(64, 3, 48, 64)).astype("f"))
    flags = [
        "-O",
        "in.onnx",
        *target(INT8, **RATES),
        "--fit",
        "--quantize",
        "--calibration",
        "x.npy",
    ]
    flags += [
        "--samples",
        "x.npy",
        "--max-drop",
        100,
        "--boxes",
        "--emit-cpp",
        "cpp",
        "-o",
        "o.json",
    ]
    lines = [line for line in opt(*flags).splitlines() if not line.startswith("warning")]
    assert len(lines) < 40 < len(opt(*flags, "--explain").splitlines())
    assert "frames a second, bound by the" in lines[0] and "assumed" in lines[2]
    assert lines[3] == "Slowest layers" and all(" ms  " in line for line in lines[4:9])
    assert any(line.startswith("Verification") for line in lines)


def test_page_shows_the_timeline(page):
    build(bottleneck, 1)
    placement = placement_of("-O", *target(ENGINE | UNIT, **RATES), "--html", "page.html")
    page.goto(Path("page.html").resolve().as_uri())
    panel = tab(page, "Placement")
    expect(panel).to_contain_text("frames a second")
    expect(panel).to_contain_text("twice the bus")
    expect(panel.locator("rect.is-compute")).to_have_count(len(placement["jobs"]))
    panel.locator("rect.is-inputs").first.click()
    expect(page.locator(".box.selected")).to_have_count(1)


def test_a_cortex_a9_is_slower_and_a_stored_profile_is_completed():
    build(bottleneck, 1)

    def estimate(profile):
        return placement_of(*target(ENGINE | UNIT, **RATES, cpu_profile=profile))["estimate"]

    a53 = estimate("cortex-a53")
    assert estimate("cortex-a9")["cpu_ms"] > 2 * a53["cpu_ms"]
    assert a53["cpu_basis"] == "derived from instruction counts"
    shipped = load_json(ROOT / "lib/target/profiles/cortex-a53.json")["ns"]
    Path("own.json").write_text(json.dumps({"ns": {"copy": 3 * shipped["copy"]}}))
    assert estimate("own.json")["cpu_ms"] == pytest.approx(3 * a53["cpu_ms"], 1e-4)
    assert "own.json" in opt("in.onnx", "--target", "target.json", "--report", "own.json", code=1)
    stored = estimate(str(ROOT / "tests/formats/v1/circuit/cpu-profile.json"))
    assert stored["cpu_basis"].startswith("measured, with ")


@pytest.mark.skipif(SANITIZED, reason="it compiles the emitted code")
def test_self_test_measures_a_profile():
    build(bottleneck, 1)
    quantize(*target(INT8), "--fit", "--emit-cpp", "cpp")
    projects.build("cpp", *projects.QUICK_FLAGS)
    projects.self_test("cpp", "--measure-cpu", "../cpu.json")
    profile = load_json("cpu.json")
    assert profile["measured"] and set(profile["ns"]) >= {"add", "pool", "copy", "conv", "quantize"}
    placement = placement_of(*target(INT8, **RATES, cpu_profile="cpu.json"))
    assert placement["estimate"]["cpu_profile"] == "cpu.json"


@pytest.mark.parametrize(
    ("unit", "keys", "message"),
    [
        ({"queue": 0}, {}, "'queue': it must be a positive number"),
        ({"job_cycles": -1}, {}, "'job_cycles': it must be a number from 0 on"),
        ({"strided": 2}, {}, "'strided': it must be true or false"),
        ({}, {"alignment": 48}, "'alignment': it must be a power of two"),
        ({}, {"alignment": 8192}, "at most 4096"),
        ({}, {"cpu_profile": "cortex-a72"}, "neither a file, nor cortex-a53 or cortex-a9"),
        ({}, {"cpu_profile": "target.json"}, "unknown key 'units'"),
    ],
)
def test_mistakes(unit, keys, message):
    assert message in opt(two_convs(), *target(unit, **keys), code=1)
