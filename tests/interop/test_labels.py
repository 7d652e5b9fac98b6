"""Label files as people save them, and labels that prove nothing."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from judge import load_json, opt
from net import Net
from networks import save
from pictures import put

NAMES = ["ant", "bee", "golden retriever", "y"]
WEIGHT = np.random.default_rng(0).standard_normal((len(NAMES), 48))
WEIGHT -= WEIGHT.mean(1, keepdims=True)


def samples(place="{index}.png", count=40):
    """Writes in.onnx, and its samples as set/ and as x.npy. Returns a record of each."""
    n = Net("classifier")
    save(n, n.op("Gemm", n.op("Flatten", n.input(1, 3, 4, 4)), n.const(WEIGHT), transB=1))
    pixels = np.random.default_rng(1).integers(0, 256, (count, 3, 4, 4), np.uint8)
    np.save("x.npy", np.float32(pixels / 255))
    records = []
    for index, label in enumerate((pixels.reshape(count, -1) @ WEIGHT.T).argmax(1)):
        record = {"index": index, "label": label, "name": NAMES[label], "fold": index % 3}
        record |= {"back": count - 1 - index, "seventh": index // 7, "rest": index % 7}
        file = place.format(**record)
        put(Image.fromarray(pixels[index].transpose(1, 2, 0)), f"set/{file}")
        records.append(record | {"file": file, "stem": file[:-4]})
    return records


def write_table(records, head, line, end="\n", encoding="utf-8"):
    lines = [head] * bool(head) + [line.format(**record) for record in records]
    Path("labels.csv").write_bytes(end.join([*lines, ""]).encode(encoding))


def measured(*flags, source="set", **options):
    opt("in.onnx", "--samples", source, "--report", "report.json", *flags, **options)
    return load_json("report.json")


def assert_read(source="set"):
    report = measured("--labels", "labels.csv", source=source)
    assert (report["accuracy"]["top1_before"], report["warnings"]) == (100, [])


@pytest.mark.parametrize(
    ("head", "line"),
    [
        ("", "{file} {label}"),
        ("", "{label}\t{file}"),
        ("", "{stem},{label}"),
        ("", "{back},{file},{name}"),
        (",file,label", "{back},{file},{label}"),
        (",id,label", "{back},{stem},{label}"),
        ("Unnamed: 0,image_id,target", "{back},{stem},{label}"),
        ("label,file", "{label},{file}"),
        ("file,label,remark", '{file},{label},"seen, twice\nand good"'),
        ("fold;Class ID;File Name", "{fold};{label},0;{file}"),
        ("id,file,label", "{back},{file},{label}.0"),
        ("photo,breed", "{stem},{name}"),
        ("file\tclass_name\tclass_id", "{file}\t{name}\t{label}"),
        ("file,label", "{stem}.JPG, {name} "),
        ("path,y", "./{file},{label}"),
        ("path,y", "C:\\data\\set\\{file},{label}"),
        ("sep=;\nTest set;;\n;;\nfile;label;", "{file};{label};"),
        ("Exported,2024\n# a comment\nfile,label", "{file},{label}\n,"),
        ("| file | label |\n| --- | --- |", "| {file} | {label} |"),
    ],
)
def test_tables_of_images(head, line):
    write_table(samples()[::-1], head, line)
    assert_read()


@pytest.mark.parametrize("end", ["\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_encodings(end, encoding):
    write_table(samples("猫{index}.png"), "file,label", "{file},{label}", end, encoding)
    assert_read()


@pytest.mark.parametrize(
    ("place", "line"),
    [
        ("my cat, no {index}.png", "{file} {label}"),
        ("my cat, no {index}.png", '"{file}",{label}'),
        ("{index:04}.png", "{index},{label}"),
        ("{seventh}/{rest}.png", "/data/val/{file},{label}"),
        ("{seventh}/{rest}.png", "{stem},{label}"),
        ("{seventh}/{index}.png", "{index}.png,{label}"),
        ("{index}.png", "train/{file},{fold}\nset/{file},{label}"),
        ("{index:02}.png", "{label}"),
        ("{index:02}.png", "{name}"),
    ],
)
def test_ways_to_name_an_image(place, line):
    write_table(samples(place), "", line)
    assert_read()


@pytest.mark.parametrize(
    ("head", "line"),
    [
        ("", "{label}"),
        ("", "{label:.18e}"),
        ("", "{file} {label}"),
        ("label", "{name}"),
        ("animal", "{name}"),
        (",0", "{index},{label}"),
        ("id,label,fold", "{index},{label},{fold}"),
        ("fold,category", "{fold},{name}"),
    ],
)
def test_tables_of_arrays(head, line):
    write_table(samples(), head, line)
    assert_read("x.npy")


@pytest.mark.parametrize(
    ("source", "head", "line", "cause"),
    [
        ("set", "", "{file},{label},{fold}", "the columns 2, 3 could each hold the classes"),
        ("set", "file,label,class", "{file},{label},{fold}", "'label', 'class' could each hold"),
        ("set", "a,b,label", "{stem},{back},{label}", "'a', 'b' could each name the images"),
        ("set", "file,label", "x{file},{label}", "no line for '0.png'"),
        ("set", "file,label\n0.png,9", "{file},{label}", "lines 2 and 3 give different classes"),
        ("set", "file,label\n0.png,", "{file},{label}", "line 2 has no class"),
        ("set", "file,label\n0.png,N/A", "{file},{label}", "line 2 has 'N/A'"),
        ("set", "file,label\n0.png,-1", "{file},{label}", "line 2 has '-1'"),
        ("set", "file,label\nx.png,Bee", "{file},{name}", "the rarest is 'Bee' on line 2"),
        ("set", "", "{file}", "line 1 has the file '0.png', and no class"),
        ("set", ",file", "{index},{file}", "none of its columns holds classes"),
        ("set", "", '{{"{file}": {label}}}', "it is JSON"),
        ("x.npy", "id,kind,fold", "{index},{label},{fold}", "'kind', 'fold' could each hold"),
        ("x.npy", "id,label", "{back},{label}", "numbers the rows in another order"),
        ("x.npy", "0", "{label}", "41 labels for 40 samples"),
    ],
)
def test_ambiguous_tables(source, head, line, cause):
    write_table(samples(), head, line)
    assert cause in opt("in.onnx", "--samples", source, "--labels", "labels.csv", code=1)


def test_one_line_cannot_serve_two_images():
    write_table(samples("{seventh}/{rest}.png")[:7], "", "{rest}.png,{label}")
    said = opt("in.onnx", "--samples", "set", "--labels", "labels.csv", code=1)
    assert "line 1 could mean '0/0.png' or '1/0.png'" in said


def test_sub_folders_are_classes_even_if_empty():
    samples("{label}/{index}.png")
    for file in Path("set/0").iterdir():
        file.unlink()
    accuracy = measured()["accuracy"]
    assert (accuracy["top1_before"], accuracy["judged_by"]) == (100, "top1")


def test_labels_are_not_dropped_in_silence():
    records = samples("{label}/{index}.png")
    Path("set/preview.png").write_bytes(Path("set", records[0]["file"]).read_bytes())
    assert "'preview.png' lies in none of the sub-folders" in measured()["warnings"][0]
    np.savez("short.npz", x=np.load("x.npy"), labels=np.arange(3))
    assert "3 labels for 40 samples" in measured(source="short.npz")["warnings"][0]
    np.savez("reals.npz", x=np.load("x.npy"), labels=np.full(40, 0.5))
    assert "entry 1 is not a class" in measured(source="reals.npz")["warnings"][0]


def ruin():
    rule = {"name": "ruin", "match": "Flatten(x)", "replace": "Reshape(0 - x, [1, -1])"}
    Path("ruin.json").write_text(json.dumps({"rules": [rule | {"approximate": True}]}))
    return ["--rules", "ruin.json"]


@pytest.mark.parametrize(
    ("place", "doubt"),
    [
        ("{fold}/{index}.png", "name 3 classes and the model has 4"),
        ("{name}{index:.0e}/{index}.png", "and the model has 4"),
    ],
)
def test_folders_that_are_not_the_classes(place, doubt):
    samples(place)
    report = measured(*ruin(), "--max-drop", 60, "-o", "out.json", code=3)
    assert report["accuracy"]["judged_by"] == "agreement"
    assert "agreement with the source fell by 100.00 points" in report["failure"]
    assert doubt in report["warnings"][0]
    assert not Path("out.json").exists()


@pytest.mark.parametrize("kind", ["shifted", "random", "constant"])
def test_labels_near_chance(kind):
    """A constant label is right for all samples of the commonest class."""
    right = np.array([record["label"] for record in samples()])
    labels = {
        "shifted": (right + 1) % 4,
        "random": np.random.default_rng(0).integers(0, 4, 40),
        "constant": np.full(40, np.bincount(right).argmax()),
    }
    np.save("labels.npy", labels[kind])
    flags = [*ruin(), "--labels", "labels.npy", "--max-drop", 60]
    assert "near chance" in measured(*flags, source="x.npy", code=3)["warnings"][0]


def test_width_search_is_not_fooled():
    samples("{fold}/{index}.png", 200)
    Path("a.json").write_text('{"weight_bits": [2, 8]}')
    flags = ["--quantize", "--calibration", "x.npy", "--arithmetic", "a.json", "--max-drop", 4]
    layers = measured(*flags)["quantization"]["layers"]
    assert [layer["weight_bits"] for layer in layers if "weight_bits" in layer] == [8]
