"""ceras-explore. Each row is held against what its own command gives."""

import csv
import os
import shlex
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from distributed import Client, LocalCluster
from playwright.sync_api import expect

import ceras_opt
import detectors
from judge import PROGRAM, ROOT, layers_of, load_json, opt
from net import Net
from networks import save
from pictures import folder_of, picture, put

DIGITS = ROOT / "examples/digits"
EXPLORE = PROGRAM.with_name("ceras-explore")
DATA = ["--calibration", "c.npy", "--samples", "s.npz"]
ON_ENGINE = ["m.json", "-o", "out", "--target", "t.json", *DATA]
SHARES = ["--vary", "prune=1,0.9,0.8"]


@pytest.fixture(autouse=True)
def files(in_scratch_folder, monkeypatch):
    monkeypatch.setenv("PATH", f"{PROGRAM.parent}:{os.environ['PATH']}")
    opt(DIGITS / "digits.json", "--weights", "inline", "--no-dot", "-o", "m.json")
    shutil.copy(ROOT / "examples/circuit/target.json", "t.json")
    np.save("c.npy", np.load(DIGITS / "calibration.npz")["image"][:96])
    np.savez("s.npz", **{key: x[:100] for key, x in np.load(DIGITS / "samples.npz").items()})


def explore(*arguments, code=0):
    return opt(*arguments, program=EXPLORE, code=code)


def rows_of(folder="out"):
    with open(f"{folder}/results.csv", newline="") as table:
        return list(csv.DictReader(table))


def column(key):
    return [row[key] for row in rows_of()]


def stamps():
    return {path: path.stat().st_mtime_ns for path in Path("out/variants").glob("*.report.json")}


def new_results(*arguments):
    before = stamps()
    explore(*arguments)
    return len(stamps().items() - before.items())


def assert_command_reproduces(row):
    Path("elsewhere").mkdir(exist_ok=True)
    command = f"{row['command']} --report r.json -o own.json --weights inline"
    subprocess.run(command, shell=True, check=True, cwd="elsewhere", capture_output=True)
    report = load_json("elsewhere/r.json")
    assert float(row["ms"]) == report["placement"]["estimate"]["total_ms"]
    assert float(row["accuracy"]) == report["accuracy"]["after"]
    assert int(row["weight_bytes"]) == report["quantization"]["weight_bytes"]
    return Path("elsewhere/own.json").read_bytes()


def test_the_front_the_winner_and_the_commands():
    said = explore(*ON_ENGINE, *SHARES, "--vary", "arithmetic=int8,w4a8")
    rows = rows_of()
    assert " ".join(list(rows[0])[:10]) == (
        "name model prune arithmetic ms accuracy weight_bytes pareto failure command"
    )
    assert [(row["prune"], row["arithmetic"]) for row in rows] == [
        (share, name) for share in ("1", "0.9", "0.8") for name in ("int8", "w4a8")
    ]
    points = [(float(row["ms"]), float(row["accuracy"])) for row in rows]
    for row, (ms, accuracy) in zip(rows, points):
        beaten = any(t <= ms and a >= accuracy and (t, a) != (ms, accuracy) for t, a in points)
        assert row["pareto"] == str(not beaten).lower()
        assert float(row["accuracy_low"]) <= accuracy <= float(row["accuracy_high"])
    assert "The Pareto front" in said and "chosen on the 100 samples" in said
    (best,) = [row for row in rows if row["best"] == "true"]
    assert float(best["accuracy"]) == max(accuracy for _, accuracy in points)
    assert assert_command_reproduces(best) == Path("out/best.json").read_bytes()
    assert_command_reproduces(rows[-1])
    subprocess.run(said.splitlines()[-1], shell=True, check=True, capture_output=True)
    assert "IntConv" in layers_of("out/best.json") and Path("generated/CMakeLists.txt").exists()


def test_limits_choose_among_the_results():
    explore(*ON_ENGINE, *SHARES)
    times, accuracies = (list(map(float, column(key))) for key in ("ms", "accuracy"))
    assert new_results(*ON_ENGINE, *SHARES, "--max-drop", 14) == 0
    assert column("best") == ["false", "false", "true"]
    assert new_results(*ON_ENGINE, *SHARES, "--budget-ms", times[1]) == 0
    assert accuracies[column("best").index("true")] == max(accuracies[1:])
    said = explore(*ON_ENGINE, *SHARES, "--budget-ms", times[2] / 2, code=4)
    assert "no best.json" in said and not Path("out/best.json").exists()


def test_what_cannot_meet_the_budget_is_skipped_and_shown():
    clocks = ["--vary", "target.clock_mhz=1,400"]
    said = explore(*ON_ENGINE, *clocks, "--budget-ms", 5)
    slow, fast = rows_of()
    assert (slow["status"], slow["accuracy"], fast["best"]) == ("skipped", "", "true")
    assert float(slow["ms"]) > 5 and "over the budget" in slow["failure"]
    assert "Skipped\n  clock_mhz 1: " in said and len(stamps()) == 1


def test_variants_with_the_same_integers_share_them():
    buffers = ["--vary", "target.units.0.buffer_bytes=1536,4096", "--vary=target.clock_mhz=50,100"]
    explore(*ON_ENGINE, *buffers, "--vary", "target.units.0.out_channels.multiple_of=4,16")
    assert len(set(column("ms"))) > 4
    forecasts = Path("out/variants").glob("*.forecast.json")
    assert 2 <= len({load_json(path)["weights"] for path in forecasts}) <= 4
    for row in rows_of():
        stored = Path("out", row["report"]).with_suffix(".json").read_bytes()
        assert assert_command_reproduces(row) == stored


def test_results_are_kept_by_the_contents_of_their_inputs():
    two = [*ON_ENGINE, "--vary", "prune=1,0.8"]
    assert new_results(*two) == 2
    assert new_results(*two) == 0
    assert new_results(*ON_ENGINE, *SHARES) == 1
    os.rename("m.json", "renamed.json")
    assert new_results("renamed.json", *ON_ENGINE[1:], *SHARES, "--threads", 1) == 0
    os.rename("renamed.json", "m.json")

    one = [*ON_ENGINE, "--vary", "prune=1"]
    samples = dict(np.load("s.npz"))
    edits = [
        lambda: np.save("c.npy", np.load("c.npy")[::-1]),
        lambda: np.savez("s.npz", **{key: x[1:] for key, x in samples.items()}),
        lambda: Path("t.json").write_text(Path("t.json").read_text() + " "),
        lambda: opt("-O", "m.json", "--weights", "inline", "--no-dot", "-o", "m.json"),
        lambda: Path("out", column("report")[0]).with_suffix(".json").write_text("{"),
    ]
    for edit in edits:
        edit()
        assert new_results(*one) == 1


def test_images_and_their_labels_count_as_inputs():
    detectors.export(detectors.anchored)
    folder_of(4, "set/images", size=(64, 48))
    Path("set/labels").mkdir()
    image = min(Path("set/images").iterdir())
    label = Path("set/labels", image.stem + ".txt")
    label.write_text("0 0.5 0.5 0.2 0.2\n")
    flags = ["in.onnx", "-o", "out", "--samples", "set/images", "--preprocess", "yolo"]
    assert (new_results(*flags), new_results(*flags)) == (1, 0)
    label.write_text("1 0.5 0.5 0.2 0.2\n")
    assert new_results(*flags) == 1
    label.rename(label.with_stem(max(Path("set/images").iterdir()).stem))
    assert new_results(*flags) == 1
    put(picture(64, 48, seed=9), image)
    assert new_results(*flags) == 1


def test_a_stopped_run_goes_on():
    with subprocess.Popen([EXPLORE, "-q", *ON_ENGINE, "--vary=prune=1,.95,.9,.85,.8"]) as stopped:
        while not stamps():
            time.sleep(0.01)
        stopped.send_signal(signal.SIGKILL)
    done = len(stamps())
    assert new_results(*ON_ENGINE, "--vary=prune=1,.95,.9,.85,.8") == 5 - done
    assert set(column("status")) == {"measured"}


def test_listed_commands_are_gathered():
    listed = explore(*ON_ENGINE, *SHARES, "--list-commands").splitlines()
    assert listed == column("command") and set(column("status")) == {"pending"}
    for command in listed[:2]:
        subprocess.run(shlex.split(command), check=True, cwd="/", capture_output=True)
    assert explore(*ON_ENGINE, *SHARES, "--list-commands").splitlines() == listed[2:]
    assert new_results(*ON_ENGINE, *SHARES) == 1

    # A command that runs on other data does not pass for the one that was listed.
    (listed,) = explore(*ON_ENGINE, "--vary=prune=0.85", "--list-commands").splitlines()
    os.rename("c.npy", "own.npy")
    np.save("c.npy", np.load("own.npy")[:64])
    subprocess.run(shlex.split(listed), check=True, capture_output=True)
    os.rename("own.npy", "c.npy")
    assert new_results(*ON_ENGINE, "--vary=prune=0.85") == 1


def test_a_variant_that_fails_is_a_row():
    Path("broken.onnx").write_text("no model")
    said = explore("broken.onnx", "m.json", "-o", "out", *DATA, "--vary", "prune=0.001,0.03,1")
    assert column("status") == ["failed"] * 5 + ["measured"]
    for row, reason in zip(rows_of()[2:], ["broken.onnx", "no more channels", "ruined"]):
        assert reason in row["failure"] and reason in said
    assert "every variant failed" in explore(*ON_ENGINE, "--vary=target.clok_mhz=1,2", code=1)
    assert "did you mean 'clock_mhz'" in column("failure")[0]


def test_a_folder_that_is_not_ours_stays():
    Path("out").mkdir()
    Path("out/index.html").write_text("mine")
    assert "not the folder of an exploration" in explore(*ON_ENGINE, code=1)
    assert "has other files" in opt("m.json", "--store", "out", code=1)
    assert os.listdir("out") == ["index.html"]
    os.remove("out/index.html")
    explore(*ON_ENGINE, "--vary=prune=1")
    Path("out/results.csv").write_text("my notes")
    assert "has been edited" in explore(*ON_ENGINE, "--vary=prune=1", code=1)
    assert Path("out/results.csv").read_text() == "my notes"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--vary", "sise=1"], "did you mean 'size'"),
        (["--vary", "size=big"], "192x256"),
        (["--vary", "prune=1,2"], "shares above 0"),
        (["--vary", "prune=1,1"], "twice"),
        (["--vary", "activation=swish"], "keep, hard-swish, relu"),
        (["--vary", "prune"], "KEY=A,B"),
        (["--vary", "prune=1", "--prune", "0.5"], "contradict"),
        (["--vary", "target.clock_mhz=1"], "requires --target"),
        (["--budget-ms", "5"], "requires --target"),
        (["--emit-cpp", "generated"], "unknown flag"),
        (
            [f"--vary={key}={','.join(map(str, range(1, 200)))}" for key in ("size", "target")],
            "10,000",
        ),
    ],
)
def test_bad_usage(flags, message):
    assert message in explore("m.json", "-o", "out", *DATA, *flags, code=2)
    assert not Path("out").exists()


def test_it_chooses_what_to_vary():
    explore("m.json", "-o", "out", *DATA)
    assert column("prune") == ["1", "0.9", "0.75", "0.5"] and set(column("ms")) == {""}

    n = Net("swish")
    y = n.conv(n.input(1, 3, 160, 128), (8, 3, 3, 3), strides=[4, 4])
    n.output(n.op("Flatten", n.op("GlobalAveragePool", n.op("Mul", y, n.op("Sigmoid", y)))))
    save(n)
    folder_of(8)
    flags = ["in.onnx", "--calibration", "photos", "--samples", "photos", "--list-commands"]
    explore(*flags, "-o", "sizes")
    assert [(row["size"], row["activation"]) for row in rows_of("sizes")] == [
        (size, name) for size in ("96x64", "128x96", "160x128") for name in ("keep", "hard-swish")
    ]
    assert "x=1x3x96x64" in rows_of("sizes")[1]["command"]
    assert "--hard-swish --recover" in rows_of("sizes")[1]["command"].replace(
        " --input-shape x=1x3x96x64", ""
    )
    explore(*flags, "-o", "table", "--target", ROOT / "examples/ultra96/target.json")
    assert "activation" not in rows_of("table")[0]


def test_the_page_opens_each_report_and_names_stay_text(page):
    name = '=1+<b>"it\'s", $(touch x)&.json'
    shutil.copy("m.json", name)
    explore(name, *ON_ENGINE, "--vary", "prune=1,0.8")
    row = rows_of()[0]
    assert (row["name"], row["model"]) == (f"'{name}, unpruned", f"'{name}")
    assert_command_reproduces(row)
    assert not Path("elsewhere/x").exists()
    titles = ElementTree.parse("out/plot.svg").iter("{http://www.w3.org/2000/svg}title")
    assert sum(title.text.startswith(name) for title in titles) == 2

    page.goto(Path("out/index.html").absolute().as_uri())
    expect(page.get_by_role("link", name=f"{name}, unpruned", exact=True)).to_be_visible()
    expect(page.locator(".point")).to_have_count(4)
    page.locator('.point[data-row="3"] circle').last.click()
    expect(page.locator(".verdict")).to_contain_text(f"{float(rows_of()[3]['accuracy']):.2f}%")
    expect(page.locator("#after")).to_contain_text("channels")


QUESTION = {"output": "out", "calibration": "c.npy", "samples": "s.npz"}


@pytest.mark.filterwarnings("ignore:for the winner")
def test_from_python():
    vary = {"prune": [1, 0.8]}
    with ThreadPoolExecutor(2) as pool:
        result = ceras_opt.explore("m.json", "--target", "t.json", vary=vary, max_drop=14,
                                   executor=pool, **QUESTION)  # fmt: skip
    assert result.best == result.rows[1] and result.best["ms"] < result.rows[0]["ms"]
    assert "Pareto" in repr(result) and "<svg" in result._repr_html_()
    with pytest.warns(UserWarning, match="no best.json"):
        missed = ceras_opt.explore("m.json", "--target=t.json", budget_ms=1e-6, **QUESTION)
    assert missed.best is None
    with pytest.raises(ceras_opt.Error, match="did you mean"):
        ceras_opt.explore("m.json", vary={"sise": [1]}, **QUESTION)


def test_on_a_dask_cluster_that_loses_a_worker(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    vary = {"prune": [1, 0.95, 0.9, 0.85, 0.8, 0.75]}
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor(1) as background,
    ):
        workers = client.run(os.getpid)
        running = background.submit(
            ceras_opt.explore, "m.json", "--target", "t.json", vary=vary,
            executor=client.get_executor(), **QUESTION,
        )  # fmt: skip
        while not running.done() and not (stamps() and any(client.processing().values())):
            time.sleep(0.01)
        assert len(stamps()) < 6
        os.kill(
            workers[max(workers, key=lambda name: len(client.processing()[name]))], signal.SIGKILL
        )
        rows = running.result().rows
    assert [row["status"] for row in rows] == ["measured"] * 6
    assert_command_reproduces(rows[3])
