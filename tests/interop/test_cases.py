"""Each case for structure, and for numbers against ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from cases import CASES
from cases.suite import Case
from judge import assert_same_function, layers_of, load_json, op_counts, opt, session
from net import Net


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, tmp_path):
    source = case.write(tmp_path)
    if case.at_most:
        assert case.at_most.keys() & op_counts(source), "it limits only what the model lacks"
    opt(case.flags, source, "-o", "direct.onnx")
    opt(case.flags, source, "-o", "middle.json", "--verify", "--report", "report.json")
    opt("middle.json", "-o", "via_json.onnx")

    for result in ("direct.onnx", "via_json.onnx"):
        assert_same_function(source, result, case.shapes, case.feed)
        counts = op_counts(result)
        assert {op: counts[op] for op, most in case.at_most.items() if counts[op] > most} == {}
        if case.max_bytes:
            assert Path(result).stat().st_size <= case.max_bytes
    if case.layers:
        assert layers_of("middle.json") == sorted(case.layers)

    report = load_json("report.json")
    if case.refused:
        assert case.refused in [remark["code"] for remark in report["remarks"]]
        assert op_counts("direct.onnx") == op_counts(source)
        assert [p["rewrites"] for p in report["passes"]] == [0]
    else:
        assert report["verification"]["status"] == "passed"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_second_run_changes_nothing(case, tmp_path):
    source = case.write(tmp_path)
    for extension in ("onnx", "json"):
        first, second = Path(f"first.{extension}"), Path(f"second.{extension}")
        opt("-O", source, "-o", first, "--weights", "inline")
        opt("-O", first, "-o", second, "--weights", "inline")
        assert first.read_bytes() == second.read_bytes()


def test_case_without_a_demand_is_an_error():
    with pytest.raises(ValueError, match="demands no structure"):
        Case(CASES[0].build, at_most={}, flags="--simplify")


@pytest.mark.parametrize("flags", [[], ["--input-shape", "x=3x4"]])
def test_stale_declaration_is_not_trusted(flags):
    """Someone made the batch dynamic by editing only the input."""
    n = Net("stale")
    unknown = n.op("Hardmax", n.input("batch", 4))
    n.output(n.op("Slice", unknown, n.ints(0), n.ints(1), n.ints(0)), n.op("Shape", unknown))
    model = n.model()
    model.graph.value_info.append(onnx.helper.make_tensor_value_info(unknown, 1, [1, 4]))
    onnx.save(model, "in.onnx")
    opt("-O", "in.onnx", "-o", "out.onnx", *flags)
    onnx.checker.check_model("out.onnx", full_check=True)
    first_row, shape = session("out.onnx").run(None, {"x": np.eye(3, 4, dtype=np.float32)})
    assert (first_row.tolist(), shape.tolist()) == ([[1, 0, 0, 0]], [3, 4])
