"""Which files a run replaces, and how it treats links, streams and other runs."""

import os
import shutil
import stat
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from safetensors.numpy import save_file

from judge import PROGRAM, ROOT, assert_same_function, load_json, opt, run
from net import Net
from networks import save, small_cnn
from pausing import TRACEABLE, files_in, paused

EXTERNAL = ["--weights", "external"]
PAIRS = [("m.json", "m.safetensors"), ("m.onnx", "m.onnx.data")]


def source(name, channels=8):
    n = Net(name)
    return save(n, n.conv_bn(n.input(1, 8, 4, 4), (channels, 8, 3, 3)), path=f"{name}.onnx")


def assert_computes(path, like):
    if path.endswith(".json"):
        opt(path, "-o", path := "probe.onnx", "--no-dot")
    assert_same_function(like, path)


def written(summary):
    return [line.strip() for line in summary.split("Written\n")[1].splitlines() if line[0] == " "]


def shell(command, code):
    environment = os.environ | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
    return opt("-c", command, program="bash", code=code, env=environment)


def checkpoint(model, side):
    save_file({"w": np.ones(300, np.float32)}, side)


def beside_an_inline_model(model, side):
    opt(source("old"), "-o", model, "--weights", "inline")
    Path(side).write_text("mine")


def beside_no_model(model, side):
    Path(model).write_text("[1, 2]")
    Path(side).touch()


def of_a_renamed_model(model, side):
    opt(source("old"), "-o", model, *EXTERNAL)
    Path(model).rename(f"best-{model}")


def overwritten_since(model, side):
    opt(source("old"), "-o", model, *EXTERNAL)
    Path(side).write_bytes(b"mine" * 999)


def appended_to_since(model, side):
    opt(source("old"), "-o", model, *EXTERNAL)
    Path(side).write_bytes(Path(side).read_bytes() + b"another model's tensors")


def link(model, side):
    opt(source("old"), "-o", model, *EXTERNAL)
    Path(side).rename("shared")
    Path(side).symlink_to("shared")


def dangling_link(model, side):
    Path(side).symlink_to("gone")


def folder(model, side):
    Path(side).mkdir()


@pytest.mark.parametrize(("model", "side"), PAIRS)
@pytest.mark.parametrize(
    "arrange",
    [
        checkpoint,
        beside_an_inline_model,
        beside_no_model,
        of_a_renamed_model,
        overwritten_since,
        appended_to_since,
        link,
        dangling_link,
        folder,
    ],
)
def test_foreign_side_file_stays(arrange, model, side):
    arrange(model, side)
    sources = [source("a"), source("b", 9)]
    theirs = {k: v for k, v in files_in().items() if k not in (model, "m.dot")}
    other = f"{model}.2{Path(side).suffix}"
    for each in sources:  # The second run knows the other name for its own.
        text = opt(each, "-o", model, *EXTERNAL, "--verify")
        assert f"'{side}' does not belong to '{model}'" in text
        assert written(text) == [model, other, "m.dot"]
    assert set(files_in()) == {*theirs, model, other, "m.dot"}
    assert theirs.items() <= files_in().items()
    assert_computes(model, like="b.onnx")


def test_checkpoint_of_a_hand_written_model_stays_when_that_is_replaced():
    opt(source("a"), "-o", "m.json", *EXTERNAL)
    lines = Path("m.json").read_text().splitlines()
    Path("m.json").write_text("\n".join(line for line in lines if "weights_hash" not in line))
    before = Path("m.safetensors").read_bytes()
    opt("-O", "m.json", "-o", "m.json", *EXTERNAL)
    assert Path("m.safetensors").read_bytes() == before
    assert_computes("m.json", like="a.onnx")


@pytest.mark.parametrize(("model", "side"), PAIRS)
def test_own_side_file_is_replaced(model, side):
    for each in (source("a"), source("b", 9)):
        assert written(opt(each, "-o", model, *EXTERNAL)) == [model, side, "m.dot"]
    Path(model).unlink()  # What is left is just what the next run would write.
    assert written(opt("b.onnx", "-o", model, *EXTERNAL)) == [model, side, "m.dot"]
    assert sorted(files_in()) == sorted(["a.onnx", "b.onnx", "m.dot", model, side])
    assert_computes(model, like="b.onnx")


@pytest.mark.parametrize(("model", "side"), PAIRS)
@pytest.mark.parametrize("name", ["best-{}", "{}.bak"])
@pytest.mark.parametrize("keep", [shutil.copyfile, os.link])
def test_copy_keeps_its_weights(model, side, name, keep):
    opt(source("a"), "-o", model, *EXTERNAL)
    keep(model, copy := name.format(model))
    for later in ("b", "c"):
        said = opt(source(later), "-o", model, *EXTERNAL)
        assert (f"'{side}' holds the weights of '{copy}'" in said) == (later == "b")
        assert_computes(model, like=f"{later}.onnx")
    opt(copy, "-o", "copy.onnx")
    assert_computes("copy.onnx", like="a.onnx")


def test_weights_of_the_first_release_are_ours():
    names = ["sink-external.json", "sink-external.safetensors"]
    for name in names:
        shutil.copyfile(ROOT / "tests/formats/v1" / name, name)
    assert written(opt(source("a"), "-o", names[0], *EXTERNAL, "--no-dot")) == names


def test_data_file_of_an_export_goes_with_its_model():
    model = onnx.load(source("a"))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="m.onnx.data")
    assert written(opt("-O", "m.onnx", "-o", "m.onnx", *EXTERNAL))[1] == "m.onnx.data"
    assert_computes("m.onnx", like="a.onnx")


@pytest.mark.parametrize("theirs", ["digraph model { a -> b }", "\xd0\xcf a Word template", None])
def test_default_drawing_replaces_only_a_drawing(theirs):
    Path("m.dot").write_text(theirs) if theirs else Path("m.dot").symlink_to("gone")
    source("a")
    before = files_in()
    text = opt("a.onnx", "-o", "m.json")
    assert "'m.dot' is yours" in text
    assert written(text) == ["m.json"]
    assert before.items() <= files_in().items()
    if theirs:
        opt("a.onnx", "-o", "m.json", "--dot", "m.dot")
        named = Path("m.dot").read_text()
        assert "yours" not in opt("-O", "a.onnx", "-o", "m.json")
        assert Path("m.dot").read_text() not in (theirs, named)


def test_summary_names_every_file():
    flags = ["--report", "r.json", "--html", "r.html", "--dot-before", "b.dot", "--emit-cpp", "c"]
    text = opt(small_cnn(), "-o", "m.json", *EXTERNAL, *flags, "--explain").split("No candidate")[0]
    made = {name for name, contents in files_in().items() if contents is not None}
    assert sorted(written(text)) == sorted(made - {"in.onnx"})


def test_diagnostic_never_replaces_weights_under_their_other_name():
    Path("m.safetensors").write_text("mine")
    flags = ["-o", "m.json", *EXTERNAL, "--report", "m.json.2.safetensors"]
    assert "two different files" in opt(source("a"), *flags, code=1)


@pytest.mark.parametrize("renames", [1, 2, 3])
@pytest.mark.parametrize("model", ["m.json", "m.onnx"])
def test_second_run_waits_for_the_first(model, renames):
    """The first is held between two renames, with half of the pair in place."""
    opt(source("old", 7), "-o", model, *EXTERNAL)
    names = {*files_in(), source("a"), source("b", 9)}
    with paused("/^rename", "a.onnx", "-o", model, *EXTERNAL, when=renames) as first:
        (trace := Path("second.trace")).touch()
        command = ["strace", "-o", trace, "-e", "flock", PROGRAM, "-q", "b.onnx", "-o", model]
        second = subprocess.Popen([*command, *EXTERNAL], env=TRACEABLE)
        while "EAGAIN" not in trace.read_text():
            assert second.poll() is None
            time.sleep(0.005)
    assert (first.returncode, second.wait()) == (0, 0)
    assert set(files_in()) == {*names, trace.name}
    assert_computes(model, like="b.onnx")


@pytest.mark.parametrize("model", ["m.json", "m.onnx"])
def test_many_runs_at_once(model):
    sources = [source(f"s{channels}", channels) for channels in range(5, 11)]
    flags = ["-q", "-o", model, *EXTERNAL, "--report", "r.json", "--emit-cpp", "c"]
    runs = [subprocess.Popen([PROGRAM, each, *flags]) for each in sources]
    assert [each.wait() for each in runs] == [0] * len(runs)
    assert not [name for name in files_in() if ".2." in name or ".tmp" in name]
    assert_computes(model, like=load_json("r.json")["input"])


def without_privilege(*arguments, program=PROGRAM, **options):
    """Root may write any file, with cp too."""
    drop = ["--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    return opt(*drop, program, *arguments, program="setpriv", **options)


@pytest.mark.parametrize(
    ("model", "protected"),
    [*PAIRS, ("m.json", "m.json"), ("m.onnx", "m.onnx"), ("m.json", "r.json")],
)
def test_read_only_file_is_refused(model, protected):
    flags = ["-o", model, *EXTERNAL, "--report", "r.json"]
    opt(source("a"), *flags)
    source("b")
    Path(protected).chmod(0o444)
    before = files_in()
    assert f"'{protected}': Permission denied" in without_privilege("b.onnx", *flags, code=1)
    assert files_in() == before


def test_read_only_results_are_refused():
    Path("y.npy").touch(0o444)
    runner = PROGRAM.with_name("ceras-run")
    assert "denied" in without_privilege(source("a"), "-o", "y.npy", program=runner, code=1)


@pytest.mark.parametrize(("model", "side"), PAIRS)
def test_link_is_written_through(model, side):
    Path("store").mkdir()
    real = Path("store", model)
    real.touch(0o640)
    Path("hop").symlink_to(real)
    Path(model).symlink_to("hop")
    for each in (source("a"), source("b", 9)):
        opt(each, "-o", model, *EXTERNAL, "--verify")
    assert Path(model).is_symlink() and Path("hop").is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    assert sorted(files_in("store")) == sorted([model, side])
    assert_computes(str(real), like="b.onnx")


@pytest.mark.parametrize(("target", "cause"), [("gone", "leads nowhere"), (None, "levels")])
@pytest.mark.parametrize(
    ("tool", "flag", "name"), [(opt, "-o", "m.onnx"), (opt, "--report", "r"), (run, "-o", "y.npy")]
)
def test_link_that_leads_nowhere_is_refused(tool, flag, name, target, cause):
    Path(name).symlink_to(target or name)
    assert cause in tool(source("a"), flag, name, code=1)
    assert sorted(os.listdir()) == sorted(["a.onnx", name])
    assert Path(name).is_symlink()


@pytest.mark.parametrize(
    "command",
    [
        "ceras-opt a.onnx -q --report /dev/stdout >> log",
        "ceras-opt a.onnx -q --dot /dev/stderr 2>> log",
        "ceras-opt a.onnx -q --dot /dev/fd/7 7>> log",
        "ceras-opt a.onnx -q --dot /dev/stdout --report /dev/stdout | cat >> log",
        "ln -s /dev/stdout s.json; ceras-opt a.onnx -q --verify -o s.json >> log",
        "ceras-run a.onnx -q --report /proc/self/fd/1 >> log",
        "mkfifo p.json; cat p.json >> log & ceras-opt a.onnx -q --verify -o p.json && wait",
    ],
)
def test_stream_is_appended_to(command):
    source("a")
    shell(f"echo first > log; {command} && echo last >> log", 0)
    text = Path("log").read_text()
    assert text.startswith(("first\n{", "first\ndigraph")) and text.endswith("}\nlast\n")


@pytest.mark.parametrize("way", ["> /dev/full", ">&-"])
@pytest.mark.parametrize(
    "command",
    [
        "ceras-opt --help",
        "ceras-opt --list-passes",
        "ceras-opt a.onnx -o m.json --report /dev/stdout",
        "ceras-run a.onnx",
        "ceras-run --version",
        "ceras-studio --no-browser",
    ],
)
def test_failed_write_to_standard_output(command, way):
    source("a")
    assert "error: cannot write" in shell(f"{command} {way}", 1)
    assert os.listdir() == ["a.onnx"]


def test_closed_pipe_on_standard_output():
    reader, writer = os.pipe()
    os.close(reader)
    command = [PROGRAM, source("a"), "-o", "m.json", "--report", "/dev/stdout"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, os.listdir()) == (1, ["a.onnx"])
    assert "Broken pipe" in done.stderr
