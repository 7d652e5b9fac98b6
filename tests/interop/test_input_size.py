"""--input-shape changes a fixed size: the result equals a fresh export, or the error says why."""

import numpy as np
import onnx
import pytest

from detectors import anchor_free, anchored, export, final
from integer_networks import build, quantize, residual
from judge import assert_same_function, load_json, opt
from pictures import folder_of


def stem(n, batch, height, width):
    return n.op("Relu", n.conv(n.input(batch, 3, height, width), (8, 3, 3, 3), strides=[4, 4]))


def whole_image_pool(n, batch, height, width):
    y = n.op("AveragePool", stem(n, batch, height, width), kernel_shape=[height // 4, width // 4])
    return n.op("Gemm", n.op("Reshape", y, n.ints(-1, 8)), n.random(8, 5))


def resized_to_sizes(n, batch, height, width):
    x = stem(n, batch, height, width)
    context = n.op("GlobalAveragePool", x)
    y = n.add(x, n.op("Resize", context, "", "", n.ints(1, 8, height // 4, width // 4)))
    return n.op("Resize", y, "", "", n.ints(1, 8, height, width), mode="linear")


def attention(n, batch, height, width):
    x = n.op("Reshape", stem(n, batch, height, width), n.ints(1, 2, 4, height * width // 16))
    scores = n.op("Softmax", n.op("MatMul", n.op("Transpose", x, perm=[0, 1, 3, 2]), x))
    return n.op("Reshape", n.op("MatMul", x, scores), n.ints(1, 8, height // 4, width // 4))


def shuffles(n, batch, height, width):
    h, w = height // 8, width // 8
    y = n.op("Reshape", stem(n, batch, height, width), n.ints(1, 8, h, 2, w, 2))
    y = n.op("Reshape", n.op("Transpose", y, perm=[0, 1, 3, 5, 2, 4]), n.ints(1, 32, h, w))
    y = n.op("Reshape", n.conv(y, (8, 32, 1, 1)), n.ints(1, 2, 2, 2, h, w))
    return n.op(
        "Reshape", n.op("Transpose", y, perm=[0, 1, 4, 2, 5, 3]), n.ints(1, 2, 2 * h, 2 * w)
    )


@pytest.mark.parametrize(
    "network",
    [anchored, anchor_free, final, whole_image_pool, resized_to_sizes, attention, shuffles],
)
@pytest.mark.parametrize(("height", "width"), [(32, 32), (64, 48), (48, 96)])
def test_result_equals_a_fresh_export(network, height, width):
    export(network, "fresh.onnx", height=height, width=width)
    said = opt(export(network), "--input-shape", f"1x3x{height}x{width}", "-o", "out.onnx")
    assert "changed a fixed size" in said
    assert_same_function("fresh.onnx", "out.onnx")


def test_open_batch_and_declared_sizes():
    export(anchored, batch="n")
    model = onnx.shape_inference.infer_shapes(onnx.load("in.onnx"))
    onnx.helper.set_model_props(model, {"imgsz": "[48, 64]"})
    onnx.save(model, "in.onnx")
    opt("-O", "in.onnx", "--input-shape", "2x3x32x40", "-o", "out.onnx")
    onnx.checker.check_model("out.onnx", full_check=True)
    assert onnx.load("out.onnx").metadata_props[0].value == "[32, 40]"
    opt(export(anchored, batch="n", height=32, width=40), "--input-shape=2x3x32x40", "-o", "2.onnx")
    assert_same_function("2.onnx", "out.onnx")


REFUSED = {
    "'head' (Gemm) fixes the input's size": lambda n, y: n.op(
        "Gemm", n.op("Flatten", y), n.random(8 * 12 * 16, 5), name="head"
    ),
    "numbers for each position": lambda n, y: n.add(y, n.random(8, 12, 16)),
    "for each position": lambda n, y: n.add(y, n.const(np.linspace(-1, 1, 16))),
    "fixed positions": lambda n, y: n.op("Slice", y, n.ints(1), n.ints(5), n.ints(3)),
    "takes fixed": lambda n, y: n.op("Gather", y, n.ints(0, 3, 2), axis=2),
    "its shape [1, 8, 3, 4, 4, 4]": lambda n, y: n.op("Reshape", y, n.ints(1, 8, 3, 4, 4, 4)),
    "is not known": lambda n, y: n.op("Einsum", y, equation="abcd->abdc"),
}


@pytest.mark.parametrize("words", REFUSED)
def test_layer_that_fixes_the_size_is_named(words):
    export(lambda n, *sizes: REFUSED[words](n, stem(n, *sizes)))
    assert words in opt("in.onnx", "--input-shape", "1x3x32x32", "-o", "out.onnx", code=1)


def test_other_refusals():
    export(anchored)
    assert "largest stride" in opt("in.onnx", "--input-shape", "1x3x36x36", code=1)
    assert "a fixed batch" in opt("in.onnx", "--input-shape", "2x3x48x64", code=1)
    build(residual, 1)
    quantize()
    assert "resize the float model" in opt("out.json", "--input-shape", "1x3x16x16", code=1)


def test_before_is_the_source_at_its_own_size():
    flags = [export(anchored), "--samples", folder_of(6), "--preprocess", "yolo", "--std", 0.2]
    opt(*flags, "--report", "same.json")
    assert load_json("same.json")["accuracy"]["agreement"] == 100
    smaller = [*flags, "--input-shape", "1x3x24x32", "--max-drop"]
    assert "the new --input-shape" in opt(*smaller, 1, code=3)
    opt(*smaller, 100, "--report", "smaller.json")
    assert load_json("smaller.json")["accuracy"]["agreement"] < 90
