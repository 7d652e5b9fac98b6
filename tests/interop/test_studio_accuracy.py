"""Data, quantization and accuracy in the studio and the HTML report, in a browser."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from judge import ROOT, SANITIZED, load_json, opt, run
from net import Net
from networks import save
from pictures import folder_of, mirror
from studio import assert_command_gives, boxes, download, press, run_passes, serving, tab

DIGITS = ROOT / "examples/digits"
COARSE = {"weight_bits": 2, "activation_bits": 4}
PIXELS = "c => Array.from(c.getContext('2d').getImageData(0, 0, c.width, c.height).data)"


def choose(page, button, path):
    with page.expect_file_chooser() as picker:
        press(page, button)
    picker.value.set_files(path)
    expect(page.locator(".status")).to_contain_text(f"Opened {Path(path).name}")


def digits_as_images():
    for name in ("calibration", "samples"):
        data = np.load(DIGITS / f"{name}.npz")
        for i, image in enumerate(data["image"][:100]):
            folder = Path(name, str(data["label"][i]) if name == "samples" else "")
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray((255 * image[0]).round().astype(np.uint8)).save(folder / f"{i}.png")
    opt(DIGITS / "digits.json", "--input-shape", "1x1x8x8", "-o", "digits.onnx")


def test_from_images_to_integers(page):
    digits_as_images()
    Path("engine.json").write_bytes((ROOT / "examples/circuit/target.json").read_bytes())
    os.mkdir("got")
    with serving("digits.onnx", "--target", "engine.json") as address:
        page.goto(address)
        press(page, "Choose data")
        choose(page, "Calibration folder", "calibration")
        choose(page, "Samples folder", "samples")
        expect(page.get_by_role("img", name="Samples preview").first).to_be_visible()
        page.get_by_role("combobox", name="Arithmetic").select_option("int8-shift")
        page.get_by_role("checkbox", name="Fit to the target").check()
        run_passes(page, "All exact passes (-O)")

        assert_command_gives(page, download(page, "Download JSON", "got"), "--report", "r.json")
        report = load_json("r.json")
        assert report["quantization"]["arithmetic"]["rescale"] == "shift"
        headline = "Top-1 {top1_before:.2f}% → {top1_after:.2f}%".format(**report["accuracy"])
        expect(page.locator(".verdict")).to_contain_text(headline)
        assert report["accuracy"]["top1_after"] > 95
        expect(page.locator("#after.by-error .box.error4").first).to_be_attached()

        chart = tab(page, "Accuracy").get_by_role("img", name="The error along the network")
        expect(chart.locator("rect.bar").first).to_be_attached()
        boxes(page, "after", '[aria-label^="IntConv"]').first.click()
        inspector = tab(page, "Inspector")
        expect(inspector.get_by_role("img", name="The histogram")).to_be_visible()
        for fact in ("8 bits, scale", "bits at worst", "of 1,536 bytes"):
            expect(inspector).to_contain_text(fact)

        for button, name in [("C++", "model.cpp"), ("Vectors", "manifest.json")]:
            with zipfile.ZipFile(download(page, f"Download {button}", "got")) as archive:
                archive.extractall("got")
            assert_command_gives(page, next(Path("got").glob(f"*/{name}")), beside=Path("got"))


def test_the_preview_shows_what_the_model_gets(page):
    folder_of(3, size=(40, 10))
    with serving(mirror(1, 3, 16, 16), "--calibration", "photos") as address:
        page.goto(address)
        panel = tab(page, "Data")
        preview = panel.get_by_role("img", name="Calibration preview")
        expect(preview).to_have_count(3)
        panel.get_by_label("Resize").select_option("pad")
        expect(panel).to_contain_text("padded")
        shown = np.reshape(preview.first.evaluate(PIXELS), (16, 16, 4))[..., :3].astype(int)
        assert np.ptp(shown[:6]) == np.ptp(shown[10:]) == 0
        assert np.ptp(shown[6:10]) > 100

        panel.get_by_label("Mean").fill("1,2")
        panel.get_by_label("Mean").blur()
        expect(panel.locator(".bad")).to_contain_text("--mean")


def test_the_report_shows_the_answers_that_changed(page):
    Path("coarse.json").write_text(json.dumps(COARSE))
    data = ["--calibration", DIGITS / "calibration.npz", "--samples", DIGITS / "samples.npz"]
    flags = ["-O", "--quantize", "--arithmetic", "coarse.json", *data, "--html", "page.html"]
    opt(
        DIGITS / "digits.json",
        *flags,
        "--html-pictures",
        "-o",
        "out.json",
        "--report",
        "report.json",
    )
    for name, model in [("before", DIGITS / "digits.json"), ("after", "out.json")]:
        run(model, "-i", DIGITS / "samples.npz", "-o", f"{name}.npy")
    before, after = (np.load(f"{name}.npy").argmax(1) for name in ("before", "after"))
    changed = np.flatnonzero(before != after)
    listed = load_json("report.json")["accuracy"]["changed"]
    assert [entry["sample"] for entry in listed] == list(changed[: len(listed)]) != []

    page.goto(Path("page.html").resolve().as_uri())
    panel = tab(page, "Accuracy")
    expect(panel).to_contain_text(f"{len(changed)} answer")
    first = changed[0]
    expect(panel.locator("figcaption").first).to_have_text(f"{before[first]} → {after[first]}")
    shown = np.reshape(panel.locator("canvas").first.evaluate(PIXELS), (8, 8, 4))[..., 0]
    np.testing.assert_allclose(
        shown, 255 * np.load(DIGITS / "samples.npz")["image"][first, 0], atol=1
    )


@pytest.mark.skipif(SANITIZED, reason="its model is made to be slow")
def test_a_long_run_shows_progress_and_can_be_stopped(page):
    n = Net("deep")
    x = n.input(1, 3, 64, 64)
    for inputs in [3] + [128] * 12:
        x = n.op("Relu", n.conv(x, (128, inputs, 3, 3)))
    with serving(save(n, x), "--calibration", folder_of(64)) as address:
        page.goto(address)
        page.get_by_role("combobox", name="Arithmetic").select_option("int8")
        page.get_by_role("checkbox", name="Verify the result").uncheck()
        press(page, "Run")
        expect(page.locator(".status")).to_contain_text("measuring")
        press(page, "Stop")
        expect(page.locator(".status")).to_have_text("Stopped.")
        expect(boxes(page, "after")).to_have_count(0)
        page.get_by_role("combobox", name="Arithmetic").select_option("")
        run_passes(page, "fuse-act")
        expect(boxes(page, "after")).to_have_count(13)
