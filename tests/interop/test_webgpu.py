"""ceras-run --device webgpu and its tools for authors, on whatever adapter there is."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import test_evaluator
from judge import (
    HAS_WEBGPU,
    PROGRAM,
    ROOT,
    assert_close,
    assert_runs_like,
    load_json,
    opt,
    run,
    run_on,
    seeds,
)
from net import Net
from networks import every_kernel, random_window, save, small_cnn
from random_graphs import Grower

GPU = ["--device", "webgpu"]
EXAMPLES = ROOT / "examples/webgpu"
SEEDS = seeds(25)
on_gpu = pytest.mark.skipif(not HAS_WEBGPU, reason="this build has no WebGPU")


def write_model(op, *shapes, **attrs):
    inputs = [{"name": f"x{i}", "shape": shape} for i, shape in enumerate(shapes)]
    layer = {"name": "y", "type": op, "inputs": [port["name"] for port in inputs], "attrs": attrs}
    model = {"format": "ceras", "version": 1, "inputs": inputs, "outputs": ["y"], "layers": [layer]}
    Path("model.json").write_text(json.dumps(model))
    return "model.json"


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


@pytest.mark.skipif(HAS_WEBGPU, reason="this build has WebGPU")
def test_build_without_it_says_how_to_get_it():
    assert "scripts/webgpu" in run(small_cnn(), *GPU, "-o", "y.npz", code=1)
    assert not Path("y.npz").exists()


@on_gpu
def test_no_adapter_is_an_error():
    nothing = {**os.environ, "VK_ICD_FILENAMES": "none.json", "VK_DRIVER_FILES": "none.json"}
    assert "no WebGPU adapter" in run(small_cnn(), *GPU, code=1, env=nothing)


@on_gpu
def test_every_kernel_with_profile_and_dump():
    opt("-O", every_kernel(), "-o", "out.json")
    assert_runs_like("in.onnx", "out.json", *GPU)
    text = run("in.onnx", *GPU, "--profile", "--report", "report.json", "--dump", "gpu")
    report = load_json("report.json")
    assert "WebGPU adapter: " in text and report["device"].startswith("WebGPU: ")
    assert all(layer["ms"] > 0 for layer in report["layers"] if layer["macs"])
    run("in.onnx", "--dump", "cpu")
    for entry in load_json("cpu/index.json"):
        assert_close(
            np.load(f"gpu/{entry['file']}"), np.load(f"cpu/{entry['file']}"), entry["layer"]
        )


@on_gpu
@pytest.mark.parametrize("seed", SEEDS)
def test_random_models(seed):
    opt("-O", random_window(seed), "-o", "out.json")
    assert_runs_like("in.onnx", "out.json", *GPU)
    grower = Grower(seed)
    model = grower.model()
    for node in model.graph.node:
        if node.op_type == "Cast" and node.attribute[0].i == onnx.TensorProto.DOUBLE:
            node.attribute[0].i = onnx.TensorProto.FLOAT
    onnx.save(model, "in.onnx")
    assert_runs_like("in.onnx", "in.onnx", *GPU, shape={"x": grower.input_shape})


@on_gpu
@pytest.mark.parametrize(("opset", "op", "operands", "attrs"), test_evaluator.CALLS)
def test_operator(opset, op, operands, attrs):
    test_evaluator.write_call(opset, op, operands, attrs, 3)
    assert_runs_like("in.onnx", "in.onnx", *GPU)


@on_gpu
def test_more_workgroups_than_one_dimension_takes():
    run("--new-op", "Leak")
    x = np.random.default_rng(0).standard_normal(65536 * 256 + 77, np.float32)
    for op, want in (("Neg", -x), ("Leak", np.maximum(x, x / 4))):
        got = run_on(write_model(op, x.shape), {"x0": x}, *GPU, "--ops", "leak.json")["y"]
        assert np.array_equal(got, want)
    edit("leak.wgsl", ", @builtin(num_workgroups) groups: vec3u", "")
    edit("leak.wgsl", " + id.y * groups.x * SIZE", "")
    assert "must use num_workgroups" in run("model.json", *GPU, "--ops", "leak.json", code=1)


@on_gpu
def test_what_it_cannot_run_is_an_error():
    n = Net("huge")
    save(n, n.op("ReduceMax", n.op("Add", n.input(30000, 1), n.input(1, 30000, name="z"))))
    assert "this adapter binds at most" in run("in.onnx", *GPU, code=1)
    n = Net("wide", dtype=np.float64)
    assert "no float64" in run(save(n, n.op("Neg", n.input(3))), *GPU, code=1)
    n = Net("dynamic")
    save(n, n.op("Slice", n.random(9), n.ints(0), n.input(1, dtype=np.int64)))
    assert "only on --device cpu" in run("in.onnx", *GPU, code=1)
    for op, other, x, message in [
        ("Mul", [70000], 70000, "32 bits"),
        ("Add", [1], 2**40, "32 bits"),
        ("Div", [5], 0, "division by zero"),
        ("Gather", [1, 2], 2, "outside its axis"),
    ]:
        n = Net(op)
        save(n, n.op(op, n.ints(*other), n.input(1, dtype=np.int64)))
        np.save("x.npy", [x])
        assert message in run("in.onnx", *GPU, "--input", "x.npy", code=1)


@on_gpu
def test_a_thousand_inferences_do_not_grow_memory():
    def peak_kb(repeat):
        command = [PROGRAM.with_name("ceras-run"), "in.onnx", *GPU, "--repeat", str(repeat)]
        done = subprocess.run(
            ["/usr/bin/time", "-f", "%M", *command], capture_output=True, check=True
        )
        return int(done.stderr.split()[-1])

    n = Net("tiny")
    save(n, n.op("Relu", n.add(n.input(4096), n.random(4096))))
    assert peak_kb(50) + 1500 > peak_kb(1050)


@on_gpu
def test_element_wise_bodies_are_one_dispatch():
    n = Net("gate")
    x = n.input(2, 3, 5, 4)
    gate = n.op("Sigmoid", n.op("Mul", n.op("Tanh", n.input(3, 1, 1, name="z")), x))
    save(n, n.op("Add", n.op("Mul", x, gate), n.random(4)))
    rule = {"name": "gate", "match": "Add(Mul(x, Sigmoid(Mul(Tanh(z), x))), b)", "fuse": "Gate"}
    Path("rules.json").write_text(json.dumps({"rules": [rule]}))
    opt("in.onnx", "--rules", "rules.json", "-o", "out.json")
    assert_runs_like("in.onnx", "out.json", *GPU, "--profile", "--report", "report.json")
    assert [(row["type"], row["dispatches"]) for row in load_json("report.json")["layers"]] == [
        ("Gate", 1)
    ]

    lines = run("--test-op", ROOT / "examples/operators/operators.json").splitlines()
    assert [line.split("with ")[1] for line in lines[:3]] == [
        *["a generated shader"] * 2,
        "its body's layers",
    ]


@on_gpu
def test_examples():
    definitions = ["--ops", EXAMPLES / "operators.json"]
    assert run("--test-op", definitions[1]).count("passed 120 cases, with its shader") == 5
    for op, x, want in [
        ("MySigmoid", [0, 1, -1, 2], [0.5, 0.731, 0.269, 0.881]),
        ("MyTanh", [100, -100, 1e30, 0.5], [1, -1, 1, 0.462]),
    ]:
        got = run_on(write_model(op, [4]), {"x0": x}, *GPU, *definitions)["y"]
        np.testing.assert_allclose(got, want, atol=5e-4)
    opt(EXAMPLES / "model.json", *definitions, "-o", "in.onnx")
    assert_runs_like("in.onnx", EXAMPLES / "model.json", *GPU, *definitions)
    write_model("LayerNorm", [2, 4], [2, 4], [4])
    assert "'shapes' must allow them" in run("model.json", *GPU, *definitions, code=1)


@on_gpu
def test_what_a_passed_test_must_not_hide():
    run("--new-op", "Leak")
    edit("leak.json", "slope * x", "x * slope")
    edit(write_model("Leak", [3]), '"shape"', '"dtype": "int32", "shape"')
    assert "must be an array<i32>" in run("model.json", *GPU, "--ops", "leak.json", code=1)
    edit("leak.json", "0.25", "0")
    edit("leak.wgsl", "p.slope * x[i]", "0.0")
    assert "FAILED" in run("--test-op", "leak.json", code=3)
    edit("leak.json", "Max(x, x * slope)", "Sqrt(0 - Abs(x) - 1)")
    assert "no finite element" in run("--test-op", "leak.json", code=3)


@on_gpu
def test_a_saved_model_carries_its_shader():
    run("--new-op", "Leak")
    edit("leak.wgsl", "y[i] = max(", "y[i] = 1000.0 + max(")  # Shows that the shader is what runs.
    opt(write_model("Leak", [2], slope=0.5), "--ops", "leak.json", "-o", "saved.json")
    edit("leak.wgsl", "1000.0", "2000.0")
    x = {"x0": [-4, 4]}
    assert run_on("saved.json", x)["y"].tolist() == [-2, 4]
    assert run_on("saved.json", x, *GPU, "--ops", "leak.json")["y"].tolist() == [1998, 2004]
    Path("leak.wgsl").unlink()
    assert run_on("saved.json", x, *GPU)["y"].tolist() == [998, 1004]
    assert run_on("model.json", x, "--ops", "leak.json")["y"].tolist() == [-2, 4]
    assert "leak.wgsl" in run("model.json", *GPU, "--ops", "leak.json", code=1)


def test_new_op_replaces_nothing():
    assert "--test-op myop.json" in run("--new-op", "MyOp")
    Path("myop.json").unlink()
    assert "exists already" in run("--new-op", "MyOp", code=1)
    assert "letters, digits" in run("--new-op", "../x", code=2)
    assert [file.name for file in Path().iterdir()] == ["myop.wgsl"]


@on_gpu
@pytest.mark.parametrize(
    ("old", "new", "smallest"),
    [
        ("p.slope * x[i]", "-p.slope * x[i]", "float32[1] "),
        ("p.slope", "0.25", "slope = "),
        ("y[i] =", "y[i] +=", "float32[1] "),
        ("i >= p.y.count", "i >= p.y.count / 4u * 4u", "float32[1] "),
        ("i >= p.y.count", "i >= min(p.y.count, 100u)", "float32[101] "),
        ("id.x + id.y * groups.x * SIZE", "id.x", "float32[321] "),
        ("max(x[i], ", "max(min(x[i], 50.0), ", "float32[1] "),
    ],
)
def test_planted_bug_is_found(old, new, smallest):
    run("--new-op", "Leak")
    assert "passed" in run("--test-op", "leak.json")
    edit("leak.wgsl", old, new)
    text = run("--test-op", "leak.json", code=3)
    assert "Leak: FAILED" in text and smallest in text


@on_gpu
@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("layer_norm.wgsl", "/ f32(n) + p.epsilon", "/ f32(n - 1u) + p.epsilon"),
        ("layer_norm.wgsl", " + p.epsilon", ""),
        ("attention.wgsl", "p.q.dims.z * p.k.dims.z", "p.k.dims.z * p.k.dims.z"),
        ("tanh.wgsl", "sign(x[i]) * (1.0 - e) / (1.0 + e)", "sinh(x[i]) / cosh(x[i])"),
    ],
)
def test_planted_bug_in_an_example_is_found(file, old, new):
    shutil.copytree(EXAMPLES, "copy")
    edit(f"copy/{file}", old, new)
    assert run("--test-op", "copy/operators.json", code=3).count("FAILED") == 1


@on_gpu
@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("leak.wgsl", "p.slope * x[i]", "p.slope * z[i]", "leak.wgsl:28:30: "),
        ("leak.wgsl", "let i =", "let i", "leak.wgsl:26:"),
        ("leak.wgsl", "max(x[i], p.slope * x[i])", "i", "leak.wgsl:28:"),
        ("leak.wgsl", "@binding(2)", "@binding(5)", "binding: 5"),
        ("leak.wgsl", "fn main", "fn other", "'main'"),
        ("leak.wgsl", "slope: f32,", "slope: f32, more: mat4x4f,", "layer 'test' (Leak)"),
        ("leak.wgsl", "SIZE = 64u", "SIZE = 8u * 8u", "@workgroup_size as numbers"),
        ("leak.json", '"wgsl"', '"dispatch": "y.size", "wgsl"', "'y' is not defined"),
        ("leak.json", '"wgsl"', '"dispatch": "0", "wgsl"', "cannot be [0]"),
        ("leak.json", '"wgsl"', '"shapes": {"x": ["n", "..."]}, "wgsl"', "must list names"),
    ],
)
def test_mistake_is_explained(file, old, new, message):
    run("--new-op", "Leak")
    edit(file, old, new)
    assert message in run("--test-op", "leak.json", code=1)


@pytest.mark.parametrize("device", ["cpu", pytest.param("webgpu", marks=on_gpu)])
def test_frozen_model_with_shaders(device):
    frozen = ROOT / "tests/formats/v1/shaders.json"
    opt(frozen, "-o", "in.onnx")
    opt(frozen, "-o", "again.json")
    assert load_json("again.json")["operators"] == load_json(frozen)["operators"]
    assert_runs_like("in.onnx", frozen, "--device", device)
