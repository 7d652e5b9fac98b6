"""Runs ceras-opt, and judges its results with ONNX Runtime."""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("CERAS_OPT", ROOT / "build/bin/ceras-opt")).resolve()
SANITIZED = "CERAS_SANITIZED" in os.environ
BUILD = PROGRAM.parents[1]
HAS_WEBGPU = "CERAS_WEBGPU:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()
DTYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}
TOLERANCES = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-9}


def seeds(count):
    """CERAS_SEEDS overrides the count. A sanitized program is slow to start, so it gets fewer."""
    return range(int(os.environ.get("CERAS_SEEDS", count // 5 if SANITIZED else count)))


def opt(*arguments, code=0, program=PROGRAM, **options):
    """Run the program, expect that exit code, and return what it printed."""
    command = [program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == code, done.stderr
    assert "internal error" not in done.stderr
    return done.stdout + done.stderr


def run(*arguments, **options):
    return opt(*arguments, program=PROGRAM.with_name("ceras-run"), **options)


def run_on(model, feed, *flags):
    """The outputs of ceras-run, by name."""
    np.savez("feed.npz", **feed)
    run(model, "--input", "feed.npz", "--output", "results.npz", *flags)
    with np.load("results.npz") as results:
        return dict(results)


def load_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def session(path):
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def op_counts(path):
    def types(graph):
        for node in graph.node:
            yield node.op_type
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    yield from types(attribute.g)

    return Counter(types(onnx.load(str(path), load_external_data=False).graph))


def layers_of(path):
    """The layers of a Ceras JSON model as "Type" or "Type+activation", sorted."""

    def label(layer):
        fused = layer.get("attrs", {}).get("activation")
        fused = fused["type"] if isinstance(fused, dict) else fused
        return f"{layer['type']}+{fused}" if fused else layer["type"]

    return sorted(map(label, load_json(path)["layers"]))


def feeds(runtime, shapes, overridable):
    rng = np.random.default_rng(0)
    for sizes in list(shapes) * 3:
        feed = {
            i.name: rng.standard_normal(sizes.get(i.name, i.shape)).astype(DTYPES[i.type])
            for i in runtime.get_inputs()
        }
        yield feed
        overrides = {
            i.name: rng.uniform(0.5, 1.5, i.shape).astype(DTYPES[i.type])
            for i in runtime.get_overridable_initializers()
            if i.name in overridable
        }
        if overrides:
            yield feed | overrides


def assert_close(got, want, name=""):
    """Floats may differ by a share of the largest one wanted, however small that is."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape), name
    if want.dtype.name not in TOLERANCES:
        np.testing.assert_array_equal(got, want, err_msg=name)
        return
    # Below the smallest normal number, rounding no longer shrinks with the value.
    scale = float(np.abs(want[np.isfinite(want)]).max(initial=np.finfo(want.dtype).smallest_normal))
    np.testing.assert_allclose(got, want, 0, TOLERANCES[want.dtype.name] * scale, err_msg=name)


def snr_db(got, want):
    return 10 * np.log10(
        np.square(want, dtype=float).sum() / np.square(got - want, dtype=float).sum()
    )


def noises_of(got, want):
    """For each channel, the squared error over the variance from one sample to the next."""
    others = (0, *range(2, want.ndim))
    variances = want.astype(float).var(0, keepdims=True).mean(others)
    return np.square(got - want.astype(float)).mean(others) / variances


def noise_of(got, want):
    return noises_of(got, want).mean()


def worst_channel_db(got, want):
    return -10 * np.log10(noises_of(got, want).max())


def assert_same_function(before, after, shapes=({},), overridable=()):
    """`after` is valid ONNX with the interface and, up to rounding, the results of `before`."""
    onnx.checker.check_model(str(after), full_check=True)
    old, new = session(before), session(after)
    names = [output.name for output in old.get_outputs()]
    assert [output.name for output in new.get_outputs()] == names
    assert [(i.name, i.shape) for i in new.get_inputs()] == [
        (i.name, i.shape) for i in old.get_inputs()
    ]
    for feed in feeds(old, shapes, overridable):
        for name, got, want in zip(names, new.run(names, feed), old.run(names, feed)):
            assert_close(got, want, name)


def assert_runs_like(source, model, *flags, shape=None):
    """ceras-run gives for `model` what ONNX Runtime gives for `source`."""
    runtime = session(source)
    feed = next(feeds(runtime, [shape or {}], ()))
    got = run_on(model, feed, *flags)
    for output, want in zip(runtime.get_outputs(), runtime.run(None, feed)):
        assert_close(got[output.name], want, output.name)
    return got
