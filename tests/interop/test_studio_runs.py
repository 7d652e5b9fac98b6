"""The studio's kept runs, explorations, target editor and model settings, in a browser."""

import os
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

import detectors
from judge import ROOT, load_json, opt
from networks import small_cnn
from studio import assert_command_gives, boxes, download, press, run_passes, serving, tab
from studio_client import call

DIGITS = ROOT / "examples/digits"
DATA = ["--calibration", "c.npy", "--samples", DIGITS / "samples.npz"]


def digits():
    np.save("c.npy", np.load(DIGITS / "calibration.npz")["image"][:96])
    opt(DIGITS / "digits.json", "-o", "digits.onnx")
    os.mkdir("got")
    return "digits.onnx"


def test_runs_are_kept_and_a_point_opens_its_run(page):
    with serving(digits(), *DATA) as address:
        page.goto(address)
        run_passes(page, "All exact passes (-O)")
        tab(page, "Model").get_by_label("Prune to").fill("0.6")
        run_passes(page)
        expect(page.locator("#after")).to_contain_text("channels")
        page.reload()
        runs = tab(page, "Runs")
        expect(runs.locator(".point")).to_have_count(2)
        expect(runs.get_by_role("row").last).to_contain_text("2: digits.onnx -O --prune 0.6")
        runs.locator('.point[data-row="0"] circle').last.click()
        expect(page.locator(".status")).to_contain_text("This is run 1")
        expect(page.locator("#after")).not_to_contain_text("channels")
        assert_command_gives(page, download(page, "Download JSON", "got"))
        tab(page, "Runs")
        press(page, "Clear runs")
        expect(runs).to_contain_text("Each run is kept here")


def test_an_edited_target_and_an_exploration(page):
    with serving(digits(), *DATA) as address:
        page.goto(address)
        editor = tab(page, "Target")
        editor.get_by_label("Example target").select_option("int8-engine")
        expect(editor).to_contain_text("For a time, give clock_mhz")
        text = (ROOT / "examples/circuit/target.json").read_text()
        editor.get_by_label("Target file").fill(text.replace("clock_mhz", "clok_mhz"))
        expect(editor).to_contain_text("did you mean 'clock_mhz'")
        expect(page.get_by_role("button", name="Use as target")).to_be_disabled()
        editor.get_by_label("Target file").fill(text)
        assert Path(download(page, "Save target")).read_text() == text

        runs = tab(page, "Runs")
        runs.get_by_label("Pruned to").fill("1,0.7")
        runs.get_by_label("In the target").fill("clock_mhz=1,300")
        runs.get_by_label("Budget in ms").fill("5")
        press(page, "Explore")
        expect(page.locator(".status")).to_contain_text("Done in")
        expect(runs.locator(".point")).to_have_count(2)
        expect(runs.locator("tr.skipped")).to_have_count(2)
        expect(runs.locator("tr.best")).to_contain_text("the most accurate within 5 ms")
        runs.get_by_role("link", name="1: prune 0.7, clock_mhz 300", exact=True).click()
        expect(page.locator(".status")).to_contain_text("This is run 1")
        assert_command_gives(page, download(page, "Download JSON", "got"), "--report", "r.json")
        assert load_json("r.json")["pruning"]["of"] == "ms"


def test_input_size_camera_and_boxes(page):
    detectors.export(detectors.anchored)
    os.mkdir("got")
    with serving("in.onnx") as address:
        page.goto(address)
        page.get_by_label("Input shapes").fill("1x3x32x48")
        settings = tab(page, "Model")
        settings.get_by_label("Frames").fill("160x120")
        settings.get_by_label("Format").select_option("yuyv")
        settings.get_by_label("End in boxes").check()
        settings.get_by_label("Most boxes").fill("7")
        run_passes(page, "All exact passes (-O)")
        assert_command_gives(page, download(page, "Download JSON", "got"))
        model = load_json("in.opt.json")
        assert model["inputs"][0]["shape"] == [1, 120, 160, 2]
        assert (
            model["outputs"] == ["boxes"]
            and "--max-boxes 7" in page.get_by_label("Command").inner_text()
        )


def test_cutting_at_the_selection(page):
    os.mkdir("got")
    with serving(small_cnn()) as address:
        page.goto(address)
        settings = tab(page, "Model")
        boxes(page, "before").first.click()
        press(page, "End at selection")
        expect(settings.get_by_label("Outputs")).not_to_have_value("")
        run_passes(page)
        expect(boxes(page, "after")).to_have_count(1)
        assert_command_gives(page, download(page, "Download JSON", "got"))


def test_an_exploration_names_no_file():
    with serving(digits(), *DATA) as address:
        for axis in (f"target={ROOT}/examples/circuit/target.json", "arithmetic=int8,c.npy"):
            assert "cannot name a file" in call(address, "explore", steps=[], vary=[axis])
