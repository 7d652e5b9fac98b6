"""Each case for structure, and for numbers against ONNX Runtime."""

from pathlib import Path

import pytest

from cases import CASES
from judge import assert_same_function, layers_of, load_json, op_counts, opt


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, tmp_path):
    source = case.write(tmp_path)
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
