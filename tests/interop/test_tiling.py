"""Jobs that fit a unit's buffer, against a plain count."""

import itertools
import math

import numpy as np
import pytest

from circuits import CHAINS, ENGINE, multiples, placement_of, target
from integer_networks import NETWORKS, build, images, quantize
from integers import check_vectors, read
from judge import load_json, opt, seeds
from net import Net
from networks import save

ANYTHING = [
    {"name": "other", "op": ["MaxPool", "AveragePool", "GlobalAveragePool", "Add", "Mul", "Dense"]}
]


def bytes_of(shape, height, width, stride, depthwise, channels, rows):
    """Of one job of a padded Conv with a bias, and an Add after it."""
    outputs, inputs, k = shape[:3]
    top, bottom = rows[0] * stride - k // 2, (rows[1] - 1) * stride - k // 2 + k
    whole = rows == (0, (height + 2 * (k // 2) - k) // stride + 1)
    lines = height if whole else min(bottom, height) - max(top, 0)
    result = channels * (rows[1] - rows[0]) * ((width + 2 * (k // 2) - k) // stride + 1)
    assert channels <= outputs
    x = lines * width * (channels if depthwise else inputs)
    return 4 * (x + channels * (inputs * k * k + 1) + 2 * result)


def parts(total, size):
    return [(at, min(at + size, total)) for at in range(0, total, size)]


@pytest.mark.parametrize("seed", seeds(40))
def test_least_traffic(seed):
    rng = np.random.default_rng(seed)
    k, stride, outputs = (int(rng.choice(c)) for c in ([1, 3, 5], [1, 2], [8, 20, 36]))
    depthwise, height, width = seed % 4 == 0, int(rng.integers(5, 24)), 7
    shape = (outputs, 1 if depthwise else 12, k, k)
    rows = (height + 2 * (k // 2) - k) // stride + 1
    n = Net("tiles")
    x = n.input(1, outputs if depthwise else 12, height, width)
    y = n.conv(x, shape, bias=True, strides=[stride] * 2, group=outputs if depthwise else 1)
    save(n, n.add(y, n.input(1, outputs, rows, (width - 1) // stride + 1, name="skip")))

    def size(channels, span):
        return bytes_of(shape, height, width, stride, depthwise, channels[1] - channels[0], span)

    smallest = max(size((0, 4), span) for span in parts(rows, 1))
    room = int(rng.integers(smallest, size((0, outputs), (0, rows))))
    jobs = placement_of(*target({"then": [["Add"]], "buffer_bytes": room, **multiples(4)}))["jobs"]
    covered = np.zeros((outputs, rows), int)
    for job in jobs:
        assert job["bytes"] == size(job["channels"], tuple(job["rows"])) <= room
        assert (job["channels"][1] - job["channels"][0]) % 4 == 0
        covered[slice(*job["channels"]), slice(*job["rows"])] += 1
    assert (covered == 1).all()
    assert sum(job["macs"] for job in jobs) == math.prod(shape) * rows * ((width - 1) // stride + 1)
    for wide, tall in itertools.product(range(4, outputs + 1, 4), range(1, rows + 1)):
        sizes = [size(c, r) for c in parts(outputs, wide) for r in parts(rows, tall)]
        assert max(sizes) > room or sum(sizes) >= sum(job["bytes"] for job in jobs)


@pytest.mark.parametrize(
    ("unit", "size", "reason"),
    [
        ({"buffer_bytes": 500}, 8, "its smallest tile takes 560 bytes, and the buffer holds 500"),
        ({"buffer_bytes": 900, "pad": [1]}, 8, "no tiles fit both the buffer"),
        ({"buffer_bytes": 9000}, "h", "the buffer needs its size"),
        ({"buffer_bytes": 900, "op": "Softmax"}, 8, "it cannot be tiled, and takes 2,048 bytes"),
    ],
)
def test_what_cannot_be_tiled_stays_on_the_cpu(unit, size, reason):
    n = Net("large")
    save(n, n.op("Softmax", n.conv(n.input(1, 4, size, 8), (4, 4, 3, 3))))
    placement = placement_of(*target(unit))
    assert placement["jobs"] == []
    assert any(reason in layer["reason"] for layer in placement["layers"])


def test_tiles_keep_to_the_other_limits():
    n = Net("limits")
    save(n, n.conv(n.input(2, 2, 13, 8), (2, 2, 1, 1)))
    jobs = placement_of(*target({"buffer_bytes": 800, "height": {"min": 4}}))["jobs"]
    assert [job["rows"] for job in jobs] == [[0, 5], [5, 9], [9, 13]] * 2
    assert [job["images"] for job in jobs] == [[0, 1]] * 3 + [[1, 2]] * 3


@pytest.mark.parametrize("depthwise", [False, True])
@pytest.mark.parametrize("room", [900, 1500, 2000, 2600, 3500, 6000])
def test_fit_pads_only_what_then_fits_the_buffer(depthwise, room):
    n = Net("narrow")
    shape, group = ((3, 1, 3, 3), 3) if depthwise else ((5, 3, 3, 3), 1)
    save(n, n.op("Relu", n.conv(n.input(1, 3, 8, 8), shape, group=group, bias=True)))
    unit = multiples(8) | {"buffer_bytes": room, "then": CHAINS}
    placement = placement_of(*target(unit), "--fit")
    # Three rows of 8 channels, the weights, the bias and one row of the result.
    least = 4 * (3 * 8 * 8 + 8 * 9 * (1 if depthwise else 8) + 8 + 8 * 8)
    assert placement["mac_share"] == (1 if placement["fitted"] else 0)
    assert (placement["fitted"] == {"pad-channels": 1}) == (room >= least)


@pytest.mark.parametrize(("room", "helps"), [(500, True), (100, False)])
def test_reason_says_if_integers_would_fit(room, helps):
    n = Net("large")
    save(n, n.conv(n.input(1, 4, 8, 8), (4, 4, 3, 3)))
    flags = target({"buffer_bytes": room}, arithmetic="int8")
    assert (placement_of(*flags)["mac_share"] == 1) == helps
    (layer,) = placement_of(*flags, "--emit-cpp", "cpp")["layers"]
    assert layer["reason"].endswith("with --quantize it fits") == helps


def test_fit_splits_what_no_tile_holds():
    n = Net("deep")
    save(n, n.conv(n.input("n", 64, 4, 4), (8, 64, 3, 3)))
    placement = placement_of(*target(ENGINE | multiples(8) | {"buffer_bytes": 9000}), "--fit")
    assert (placement["fitted"], placement["mac_share"]) == ({"split-channels": 1}, 1)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [("buffer_bytes", 0, "positive"), ("layout", "chwn", "not nchw or nhwc")],
)
def test_mistakes(key, value, message):
    assert message in opt(build(next(iter(NETWORKS))), *target({key: value}), code=1)


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("network", list(NETWORKS)[:5])
def test_vectors_of_each_job(network, layout):
    build(network)
    keys = {"buffer_bytes": 330, "layout": layout}
    chains = [*CHAINS, ["Table"], ["Relu6"], ["Add", "Relu", "MaxPool"]]
    flags = target({"then": chains, **keys}, ANYTHING[0] | keys)
    quantize(*flags)
    check_vectors("out.json", images(1), *flags)
    manifest, planned = (
        load_json("vectors/manifest.json"),
        load_json("report.json")["placement"]["jobs"],
    )
    assert len(manifest["jobs"]) == len(planned) > len({job["layer"] for job in planned})
    tensors, layers = manifest["tensors"], {layer["name"]: layer for layer in manifest["layers"]}
    for job, plan in zip(manifest["jobs"], planned):
        assert job["origin"] == [plan[key][0] for key in ("images", "channels", "rows")]
        last = job["layers"][-1]
        tile, whole = (read("vectors", tensors[x["output"]]) for x in (last, layers[last["name"]]))
        place = tuple(slice(*plan[key]) for key in ("images", "channels", "rows"))[: tile.ndim]
        np.testing.assert_array_equal(tile, whole[place])
        assert ("axes" in tensors[last["output"]]) == (layout == "nhwc" and tile.ndim == 4)
