"""The studio and the HTML report, in a browser."""

import json
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path

import onnx
import pytest
from playwright.sync_api import expect

from judge import ROOT, assert_same_function, layers_of, opt
from net import Net
from networks import save, small_cnn
from studio import assert_command_gives, boxes, download, layer, press, run_passes, serving, tab

TARGET = ROOT / "examples/targets/ultra96-conv.json"
HOSTILE = "</script><img src=x onerror=alert(1)>\"'&amp;<!--\\N"
DROP = """files => {
  const dataTransfer = new DataTransfer();
  for (const [name, bytes] of files)
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent('drop', {dataTransfer, bubbles: true}));
}"""


def blocks(count=3):
    """Named residual blocks. The last BatchNormalization's input has a second reader."""
    n = Net("blocks")
    x = n.input(1, 4, 8, 8)
    for block in range(count):
        x = n.add(n.op("Relu", n.conv_bn(x, (4, 4, 3, 3))), x)
        for node in n.graph.node[-4:]:
            node.name = f"{node.op_type.lower()}{block}"
    shared = n.conv(x, (4, 4, 1, 1))
    last = n.bn(shared, 4, name="stuck")
    return save(n, n.op("Max", last, shared), path="my model.onnx")


def drop(page, *paths):
    page.evaluate(DROP, [[Path(path).name, list(Path(path).read_bytes())] for path in paths])


def test_the_papers_flow(page):
    with serving() as address:
        page.goto(address)
        with page.expect_file_chooser() as picker:
            press(page, "Open model, rules or target…")
        picker.value.set_files(blocks())
        expect(boxes(page, "before")).to_have_count(15)

        run_passes(page, "fuse-bn", "fuse-act")
        expect(boxes(page, "after")).to_have_count(9)
        expect(boxes(page, "after", ".changed")).to_have_count(3)
        expect(page.locator(".verdict")).to_contain_text("Verification passed")
        expect(tab(page, "Verification").locator("rect.bar")).to_have_count(6)

        layer(page, "after", "conv1").click()
        related = boxes(page, "before", ".related")
        assert related.locator("title").all_text_contents() == [
            "conv1",
            "batchnormalization1",
            "relu1",
        ]
        expect(related.last).to_be_in_viewport()
        for fact in ("9,216", "float32[4,4,3,3]", "deviation", "kernel_shape"):
            expect(page.get_by_role("tabpanel")).to_contain_text(fact)
        page.get_by_label("Search").fill("stuck")
        expect(page.get_by_role("tabpanel")).to_contain_text("Left alone")

        editor = tab(page, "Rule editor")
        page.locator("#after").get_by_role("button", name="Fit").click()
        layer(page, "after", "conv0").click()
        layer(page, "after", "add0").click(modifiers=["Shift"])
        press(page, "Draft from selection")
        expect(editor).to_contain_text("3 matches")
        expect(boxes(page, "after", ".matched")).to_have_count(6)

        source = page.get_by_label("Rule file", exact=True)
        draft = source.input_value()
        for old, new, marked, message in [
            ("Relu(", "Rleu(", "Rleu", "did you mean 'Relu'"),
            ('"fuse"', '"fuze"', '"fuze"', "did you mean 'fuse'"),
            ("  ]\n}", "  }\n}", "}", "line 8"),
        ]:
            source.fill(draft.replace(old, new))
            expect(page.locator("#rule-verdict")).to_contain_text(message)
            expect(editor.locator("mark")).to_have_text(marked)
        source.fill(draft.replace("[3, 3]", "[5, 5]"))
        expect(editor).to_contain_text("nearest miss")
        source.fill(draft.replace("ConvReluAdd", "Block"))
        expect(editor).to_contain_text("3 matches")
        download(page, "Save rule file")

        run_passes(page)
        for kind in ("JSON", "ONNX", "DOT", "SVG"):
            assert_command_gives(page, download(page, f"Download {kind}", "downloads"))
        assert layers_of("downloads/my model.opt.json").count("Block") == 3
        assert_same_function("my model.onnx", "downloads/my model.opt.onnx")

        source.fill(draft.replace("ConvReluAdd", "Other"))
        press(page, "Add to passes")
        expect(page.get_by_role("button", name="Download JSON")).to_be_hidden()

        page.reload()
        expect(boxes(page, "after")).to_have_count(6)
        expect(page.get_by_role("checkbox", name="conv-relu-add.json")).to_be_checked()


def test_by_keyboard_alone(page):
    def tab_to(name, key="Tab"):
        for _ in range(80):
            page.keyboard.press(key)
            focused = "document.activeElement"
            if page.evaluate(f"{focused}.ariaLabel ?? {focused}.textContent") == name:
                return
        pytest.fail(f"{name} cannot be reached")

    def keys(*names):
        for name in names:
            page.keyboard.press(name)

    with serving(blocks()) as address:
        page.goto(address)
        expect(boxes(page, "before")).to_have_count(15)
        tab_to("fuse-bn")
        keys("Space")
        tab_to("fuse-act")
        keys("Space", "Tab", *["Enter"] * 5, "Control+Enter")
        expect(page.locator(".command")).to_contain_text("--fuse-act --fuse-bn")

        tab_to("Before graph")
        keys("ArrowDown", "ArrowDown", "Enter")
        expect(boxes(page, "after", ".selected").locator("title")).to_have_text("conv0")
        keys("Shift+ArrowDown", "-")
        expect(page.locator("#after .level")).to_have_text("80%")
        tab_to("Inspector")
        keys(*["ArrowRight"] * 3)
        tab_to("Draft from selection")
        keys("Enter")
        expect(page.locator("#rule-verdict")).to_contain_text("conv-relu: 3 matches")
        tab_to("Add to passes")
        keys("Enter")
        expect(page.get_by_role("checkbox", name="conv-relu.json")).to_be_checked()
        keys("Control+Enter")
        expect(page.locator("#after")).to_contain_text("ConvRelu")

        keys("/", *"max", "Enter")
        expect(page.locator(".hits")).to_have_text("2 of 4")
        tab_to("Download JSON")
        with page.expect_download():
            keys("Enter")


def test_dropped_files_and_bad_ones(page):
    opt(small_cnn(), "-o", "pair.json", "--weights", "external")
    Path("cut.onnx").write_bytes(Path("in.onnx").read_bytes()[:300])
    wrong = {"name": "wrong", "match": "Sigmoid(x)", "replace": "Tanh(x)"}
    Path("wrong.json").write_text(json.dumps({"rules": [wrong]}))
    with serving() as address:
        page.goto(address)
        drop(page, "pair.safetensors", "pair.json", TARGET)
        expect(boxes(page, "before")).to_have_count(7)
        for bad, message in (("cut.onnx", "cut.onnx: "), ("pair.json", "pair.safetensors")):
            drop(page, bad)
            expect(page.get_by_role("alert")).to_contain_text(message)
            expect(page.get_by_role("alert")).not_to_contain_text("ceras-studio-")
            expect(boxes(page, "before")).to_have_count(7)

        run_passes(page, "All exact passes (-O)")
        expect(tab(page, "Placement")).to_contain_text("100% of MACs on ultra96-conv")
        expect(boxes(page, "after", ".cpu")).to_have_count(1)

        drop(page, "wrong.json")
        expect(page.get_by_role("checkbox", name="wrong.json")).to_be_checked()
        press(page, "Run")
        expect(page.get_by_role("alert")).to_contain_text("changes the result")
        expect(page.get_by_role("button", name="Download JSON")).to_be_disabled()


def test_weights_come_with_a_large_download(page):
    n = Net("large")
    save(n, n.op("Relu", n.op("MatMul", n.input(1, 600), n.random(600, 600))))
    with serving("in.onnx") as address:
        page.goto(address)
        expect(boxes(page, "before")).to_have_count(2)
        run_passes(page)
        with page.expect_download(lambda file: "safetensors" in file.suggested_filename) as weights:
            path = download(page, "Download JSON", "downloads")
        assert_command_gives(page, path)
        assert Path(weights.value.path()).read_bytes() == Path("in.opt.safetensors").read_bytes()


def test_report_is_one_file_without_weights(page):
    model = onnx.load(blocks())
    model.graph.node[0].name = model.graph.node[0].input[0] = model.graph.input[0].name = HOSTILE
    model.graph.node[3].input[1] = HOSTILE
    onnx.save(model, "in.onnx")
    for name in ("first.html", "report.html"):
        opt("-O", "in.onnx", "--verify", "--target", TARGET, "--html", name)
    assert Path("first.html").read_bytes() == Path("report.html").read_bytes()
    page.goto(Path("report.html").resolve().as_uri())
    expect(boxes(page, "after")).to_have_count(9)
    boxes(page, "after").first.click()
    expect(page.get_by_role("tabpanel")).to_contain_text(HOSTILE)
    expect(boxes(page, "before", ".related")).to_have_count(3)
    expect(page.locator("img, nav, textarea")).to_have_count(0)

    sizes = []
    for width in (10, 1000):
        n = Net("sized")
        opt(save(n, n.op("MatMul", n.input(1, width), n.random(width, width))), "--html", "s.html")
        sizes.append(Path("s.html").stat().st_size)
    assert sizes[1] - sizes[0] < 200


def test_names_stay_text_in_the_studio(page):
    n = Net("names")
    y = n.op("Relu", n.input(2, name=HOSTILE), name=HOSTILE)
    shutil.move(save(n, y), "<b>$(x)'.onnx")
    with serving("<b>$(x)'.onnx") as address:
        page.goto(address)
        expect(boxes(page, "before").locator("title")).to_have_text(HOSTILE)
        run_passes(page)
        path = download(page, "Download SVG", "downloads")
        assert not [node for node in ET.parse(path).iter() if node.tag.endswith(("img", "script"))]
        expect(page.locator("img")).to_have_count(0)
