"""Folders of images, beside Pillow."""

import os
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from PIL import Image

from judge import assert_close, layers_of, load_json, opt, run, session
from net import Net
from networks import save
from pictures import folder_of, mirror, picture, pillow_pixels, put, seen

BYTES = {"dtype": np.uint8}
IMAGENET = ["--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225"]


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.png", "RGB", {}),
        ("a.PNG", "L", {}),
        ("a.png", "1", {}),
        ("a.png", "P", {"transparency": 3}),
        ("a.png", "RGBA", {}),
        ("a.png", "LA", {}),
        ("my cat.JPG", "RGB", {}),
        ("a.jpeg", "RGB", {"progressive": True, "subsampling": 0}),
        ("a.jpg", "L", {}),
        ("a.jpg", "CMYK", {}),
        ("really a png.jpg", "RGB", {"format": "PNG"}),
        ("from a browser.jpg", "RGB", {"format": "WEBP"}),
        ("a.webp", "RGBA", {"lossless": True}),
        ("a.webp", "RGB", {"save_all": True, "append_images": [picture(seed=2)]}),
        ("frame_0001", "RGB", {"format": "JPEG"}),
        ("a.gif", "RGB", {"format": "BMP"}),
        *(("a.bmp", mode, {}) for mode in ("1", "L", "P", "RGBA")),
        ("a.ppm", "RGB", {}),
        ("a.pgm", "L", {}),
    ],
)
def test_decoding(name, mode, options):
    image = picture().convert(mode)
    if mode.endswith("A"):
        image.putalpha(picture(seed=1).convert("L"))
    put(image, f"in/{name}", **options)
    got = seen("in", (1, 20, 24, 3), **BYTES)[0]
    np.testing.assert_allclose(got, pillow_pixels(f"in/{name}"), atol=1)


@pytest.mark.parametrize("extension", ["png", "pgm"])
def test_sixteen_bits_are_kept(extension):
    grey = np.random.default_rng(0).integers(0, 2**16, (20, 24), np.uint16)
    put(Image.fromarray(grey), f"in/a.{extension}")
    np.testing.assert_array_equal(np.rint(seen("in", (1, 1, 20, 24))[0, 0] * 65535), grey)
    np.testing.assert_array_equal(
        seen("in", (1, 20, 24, 1), **BYTES)[0, ..., 0], np.rint(grey / 257)
    )


@pytest.mark.parametrize(("extension", "channels"), [("png", 3), ("png", 4), ("ppm", 3)])
def test_sixteen_bits_in_colour(extension, channels):
    bgr = np.random.default_rng(0).integers(0, 2**16, (20, 24, channels), np.uint16)
    Path("in").mkdir()
    cv2.imwrite(f"in/a.{extension}", bgr)
    np.testing.assert_array_equal(np.rint(seen("in", (1, 20, 24, 3))[0] * 65535), bgr[..., 2::-1])


@pytest.mark.parametrize(("white", "dtype"), [(15, "u1"), (1023, ">u2")])
def test_ppm_says_what_white_is(white, dtype):
    grey = np.random.default_rng(0).integers(0, white + 1, (20, 24)).astype(dtype)
    Path("in").mkdir()
    Path("in/a").write_bytes(b"P5\n# 12 34\n24 20 #56\n%d\n" % white + grey.tobytes())
    np.testing.assert_allclose(seen("in", (1, 1, 20, 24))[0, 0], grey / white, atol=1e-5)


def test_bmp_from_the_top_down():
    put(image := picture(), "in/a.bmp")
    bmp = Path("in/a.bmp").read_bytes()
    Path("in/a.bmp").write_bytes(bmp[:22] + struct.pack("<i", -20) + bmp[26:])
    np.testing.assert_array_equal(seen("in", (1, 20, 24, 3), **BYTES)[0], np.asarray(image)[::-1])


def exif_of(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize("extension", ["jpg", "png", "webp"])
def test_every_exif_orientation(extension):
    for orientation in range(1, 9):
        stored = picture(*((24, 70) if orientation < 5 else (70, 24)), seed=orientation)
        put(stored, f"in/{orientation}.{extension}", exif=exif_of(orientation))
    want = [pillow_pixels(path) for path in sorted(Path("in").iterdir())]
    np.testing.assert_allclose(seen("in", (1, 70, 24, 3), **BYTES), want, atol=1)


def after_other_segments(path):
    put(picture(20, 24), path, format="JPEG", exif=exif_of(6))
    data = path.read_bytes()
    path.write_bytes(data[:2] + b"\xff\xfe\x00\x06note" + b"\xff\xe1\x00\x05odd" + data[2:])


def before_the_end(path, kind, data):
    put(picture(20, 24), path, format="PNG")
    chunk = struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
    path.write_bytes(path.read_bytes()[:-12] + chunk + path.read_bytes()[-12:])


def after_the_pixels(path):
    before_the_end(path, b"eXIf", exif_of(6).tobytes()[6:])


def as_imagemagick_writes_it(path):
    block = exif_of(6).tobytes()
    text = f"\nexif\n{len(block):8}\n{block[:10].hex()}\n{block[10:].hex()}\n"
    before_the_end(path, b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(text.encode()))


def only_in_xmp(path):
    put(picture(20, 24), path, format="JPEG", xmp=b'<rdf:Description tiff:Orientation="8"/>')


@pytest.mark.parametrize(
    "write", [after_other_segments, after_the_pixels, as_imagemagick_writes_it, only_in_xmp]
)
def test_orientation_is_found_wherever_it_is(write):
    write(Path("in/a"))
    np.testing.assert_allclose(
        seen("in", (1, 20, 24, 3), **BYTES)[0], pillow_pixels("in/a"), atol=1
    )


def test_normalization():
    pixels = pillow_pixels(folder_of(1) + "/000.png").transpose(2, 0, 1)
    mean, deviation = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    for flags, want in [
        ([], pixels / 255),
        (IMAGENET, (pixels / 255 - mean) / deviation),
        (["--bgr", "--pixel-range", 255, "--mean", 100], pixels[::-1] - 100.0),
    ]:
        np.testing.assert_allclose(seen("photos", (1, 3, 20, 24), *flags)[0], want, atol=1e-5)
    grey = seen("photos", (1, 20, 24, 1), "--pixel-range", 255)[0]
    np.testing.assert_array_equal(grey, pillow_pixels("photos/000.png", "L"))


def test_one_line_says_what_was_assumed():
    said = run(mirror(1, 3, 8, 8), "-i", folder_of(2), "--bgr", "--std", 0.5)
    assert "photos: 2 images, scaled and cropped to 8x8, BGR, (pixel / 255) / [0.5]\n" in said


def test_stray_files_are_passed_over():
    want = seen(folder_of(3), (1, 3, 20, 24))
    for name in (".DS_Store", "000.txt", "._001.png", "Thumbs.db", "__MACOSX/a.png", "BMW"):
        Path("photos", name).parent.mkdir(exist_ok=True)
        Path("photos", name).write_text("no image")
    put(picture(), "photos/b.jpg", format="TIFF")
    os.mkfifo("photos/pipe")
    Path("photos/loop").symlink_to(".")
    np.testing.assert_array_equal(seen("photos", (1, 3, 20, 24)), want)
    assert "leaves out 1 image, such as 'b.jpg'" in run("mirror.onnx", "-i", "photos")


@pytest.mark.parametrize("name", ["bad.jpg", "bad.png", "bad.webp", "bad.bmp", "bad.ppm"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.7, 0.99])
def test_broken_image_is_named(name, kept):
    put(picture(200, 200), f"{folder_of(3)}/{name}")
    path = Path("photos", name)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert f"photos/{name}" in run(mirror(1, 3, 8, 8), "-i", "photos", "-o", "y.npy", code=1)
    assert not Path("y.npy").exists()


def test_huge_image_is_refused_by_its_header():
    put(picture(), "png/a.png")
    png = bytearray(Path("png/a.png").read_bytes())
    png[16:24] = struct.pack(">II", 60000, 60000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    Path("png/a.png").write_bytes(png)
    put(picture(), "jpeg/a.jpg")
    jpeg = Path("jpeg/a.jpg").read_bytes()
    size = jpeg.index(b"\xff\xc0") + 5
    Path("jpeg/a.jpg").write_bytes(
        jpeg[:size] + struct.pack(">HH", 60000, 60000) + jpeg[size + 4 :]
    )
    Path("ppm").mkdir()
    Path("ppm/a.ppm").write_bytes(b"P6 60000 60000 255 ...")
    for folder in ("png", "jpeg", "ppm"):
        said = run(mirror(1, 3, 8, 8), "-i", folder, code=1)
        assert "60000x60000 pixels, and the limit is 100,000,000" in said


@pytest.mark.parametrize(
    ("shape", "flags", "code", "cause"),
    [
        ((1, 3, "h", "w"), [], 1, "--image-size"),
        ((1, 3, 8, 8), ["--image-size", 9], 1, "another size"),
        ((1, 5, 8, 8), [], 1, "1 or 3 channels"),
        ((1, 3, 8, 8), ["--mean", "1,2"], 1, "--mean has 2 numbers"),
        ((1, 3, 8, 8), ["--mean", "half"], 2, "--mean takes numbers"),
        ((1, 3, 8, 8), ["--std", 0], 2, "positive"),
        ((1, 3, 8, 8), ["--resize", "strech"], 2, "stretch"),
        ((1, 3, 8, 8), ["--pixel-range", 256], 2, "1 or 255"),
    ],
)
def test_refusals(shape, flags, code, cause):
    assert cause in run(mirror(*shape), "-i", folder_of(1), *flags, code=code)


def test_empty_folder():
    Path("photos").mkdir()
    assert "no JPEG, PNG, WebP" in run(mirror(1, 3, 8, 8), "-i", "photos", code=1)


@pytest.mark.parametrize("batch", [1, 4, "n"])
@pytest.mark.parametrize("threads", [1, 3])
def test_every_sample_runs_whatever_the_batch(batch, threads):
    def model(size, path):
        n = Net("any")
        y = n.op("Relu", n.conv(n.input(size, 3, 6, 6), (4, 3, 3, 3)))
        return save(n, y, n.op("Flatten", n.op("GlobalAveragePool", y)), path=path)

    x = np.random.default_rng(0).standard_normal((11, 3, 6, 6), np.float32)
    np.save("x.npy", x)
    run(model(batch, "in.onnx"), "-i", "x.npy", "-o", "y.npz", "--threads", threads)
    judge = session(model("n", "free.onnx"))
    for output, want in zip(judge.get_outputs(), judge.run(None, {"x": x})):
        assert_close(np.load("y.npz")[output.name], want)


def test_model_that_mixes_samples_gets_them_whole():
    n = Net("mix")
    x = np.random.default_rng(0).standard_normal((7, 3), np.float32)
    np.save("x.npy", x)
    run(save(n, n.op("Softmax", n.input("n", 3), axis=0)), "-i", "x.npy", "-o", "y.npy")
    assert_close(np.load("y.npy"), session("in.onnx").run(None, {"x": x})[0])


@pytest.mark.parametrize("flags", [[], IMAGENET, [*IMAGENET, "--bgr"], ["--pixel-range", 255]])
@pytest.mark.parametrize("pad", [0, 1])
@pytest.mark.parametrize("channels_last", [False, True])
def test_pixel_input(flags, pad, channels_last):
    n = Net("pixels")
    shape = (1, 20, 24, 3) if channels_last else (1, 3, 20, 24)
    x = n.input(*shape)
    x = n.op("Transpose", x, perm=[0, 3, 1, 2]) if channels_last else x
    save(n, n.op("Relu", n.conv(x, (4, 3, 3, 3), pads=[pad] * 4, strides=[2, 2])))
    want = session("in.onnx").run(None, {"x": seen(folder_of(1), shape, *flags)})[0]

    opt("-O", "--pixel-input", *flags, "in.onnx", "-o", "out.json", "--samples", "photos")
    assert not {"Mul", "Add", "Gather"} & set(layers_of("out.json"))
    opt("out.json", "-o", "out.onnx")
    onnx.checker.check_model("out.onnx", full_check=True)
    camera = pillow_pixels("photos/000.png")[None]
    assert_close(session("out.onnx").run(None, {"x": camera})[0], want)
    run("out.json", "-i", "photos", "-o", "y.npy")
    assert_close(np.load("y.npy"), want)


def test_pixel_input_keeps_what_it_cannot_fold():
    n = Net("pixels")
    save(n, n.conv(n.input(1, 3, 20, 24), (3, 1, 3, 3), group=3))
    opt("--pixel-input", *IMAGENET, "in.onnx", "-o", "out.onnx", "--report", "report.json")
    assert [remark["code"] for remark in load_json("report.json")["remarks"]] == ["pixel-input"]
    want = session("in.onnx").run(None, {"x": seen(folder_of(1), (1, 3, 20, 24), *IMAGENET)})[0]
    camera = pillow_pixels("photos/000.png")[None]
    assert_close(session("out.onnx").run(None, {"x": camera})[0], want)
    assert "takes pixels already" in opt("--pixel-input", "out.onnx", code=1)
