"""Names and lines of any length and alphabet, in drawings and in messages."""

import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import onnx
import pytest

from judge import ROOT, opt, run
from net import Net

EXAMPLE = ROOT / "examples/passes/fuse-bn.json"
ESCAPES = [rf"a\{letter}b" for letter in "NGETHLnlr"] + ["a\\\\N", "end\\", "&#92;N"]
FORBIDDEN = {"a\ufffeb": r"a\ufffeb", "\uffff": r"\uffff", "a\0\x1b\x0b": r"a\x00\x1b\x0b"}


def test_names_stay_text_in_labels_and_tooltips():
    shown = {name: name for name in [*ESCAPES, "\ufffd\U0010ffff"]} | FORBIDDEN
    n = Net("names")
    y = n.input(*(f"size {name}" for name in shown))
    for name in shown:
        y = n.op("Neg", y)
        n.graph.node[-1].name = name
    for i, name in enumerate(shown):
        n.output(n.op("Abs", n.input(name, name=f"in {name}")))
        n.graph.node[-1].name = f"abs{i}"
    n.output(y)
    onnx.save(n.model(), "in.onnx")
    opt("in.onnx", "--dot", "out.dot")
    done = subprocess.run(["dot", "-Tsvg", "out.dot"], capture_output=True, check=True)
    assert done.stderr == b""
    svg = ElementTree.fromstring(done.stdout)

    def texts(kind):
        return {t.text.strip() for t in svg.findall(f".//{{*}}g[@class='{kind}']//{{*}}text")}

    tooltips = {a.get("{http://www.w3.org/1999/xlink}title") for a in svg.findall(".//{*}a")}
    wanted = set(shown.values())
    assert wanted | {f"in {text}" for text in wanted} <= texts("node")
    assert wanted <= texts("edge")
    assert wanted <= tooltips


LONG = {
    "word": "x" * 200_000,
    "words": "many words " * 20_000,
    "kanji": "畳" * 70_000,
    "lines": "line\n" * 40_000,
    "controls": "\x01" * 200_000,
}


def assert_short(text, *causes):
    assert len(text.encode()) < 4000
    for cause in causes:
        assert cause in text


@pytest.mark.parametrize("kind", LONG)
def test_long_name_in_an_error(kind):
    model = json.loads(EXAMPLE.read_text())
    model["layers"][0] |= {"name": LONG[kind], "inputs": [LONG[kind] + "?"]}
    Path("in.json").write_text(json.dumps(model))
    for tool in (opt, run):
        assert_short(tool("in.json", code=1), "in.json: layer '", "is not defined")
    model["layers"][0]["type"] = LONG[kind]
    Path("in.json").write_text(json.dumps(model))
    between = [] if kind == "lines" else ["': unknown type '"]
    assert_short(opt("in.json", code=1), "in.json: layer '", *between, "define it with --ops")


@pytest.mark.parametrize("kind", ["word", "words", "kanji"])
def test_long_text_in_a_flag_a_warning_and_the_summary(kind):
    long = LONG[kind][:40_000]
    assert_short(opt(EXAMPLE, f"--{long}", code=2), "unknown flag")
    assert_short(opt(long, code=1), "File name too long")
    rule = {"name": long, "match": "Tanh(x)", "replace": "Tanh(x)"}
    Path("r.json").write_text(json.dumps({"rules": [rule]}))
    assert_short(opt(EXAMPLE, "--rules", "r.json"), "matches nothing", "Rewrites")


@pytest.mark.parametrize(("before", "after"), [(0, 1), (1, 0), (1, 1)])
def test_caret_stays_below_the_mistake_in_a_long_line(before, after):
    line = f"Relu({' ' * 200_000 * before}$x{' ' * 200_000 * after})"
    rule = {"name": "r", "match": line, "replace": "x"}
    Path("r.json").write_text(json.dumps({"rules": [rule]}))
    text = opt(EXAMPLE, "--rules", "r.json", code=1)
    assert_short(text, "r.json")
    shown, caret = text.splitlines()[-2:]
    assert shown[caret.index("^") :].startswith("$x")


def test_long_token_in_broken_json():
    Path("in.json").write_text('{"format": "' + LONG["words"])
    assert_short(opt("in.json", code=1), "line 1")
