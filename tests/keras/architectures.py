"""Small models that hold every supported layer. `k` is Keras 2 or 3."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

Builder = Callable[[Any], Any]
SMALL: dict[str, Builder] = {}
# Small ones that the older versions save too.
EVERY_VERSION: dict[str, Builder] = {}
REFUSED: dict[str, Builder] = {}
CUSTOM: dict[str, Builder] = {}


def among(group: dict[str, Builder]) -> Callable[[Builder], Builder]:
    return lambda builder: group.setdefault(builder.__name__, builder)


def is_keras3(k: Any) -> bool:
    return hasattr(k, "ops")


def through(x: Any, *layers: Any) -> Any:
    for layer in layers:
        x = layer(x)
    return x


@among(SMALL)
def sequential(k: Any) -> Any:
    n = k.layers
    return k.Sequential(
        [
            k.Input((11, 10, 3)),
            n.Rescaling([0.5, 2.0, -1.0], [0.1, 0.0, 0.3]),
            n.Normalization(),
            n.Conv2D(4, 3, strides=2, padding="same", name="conv2d_1"),
            n.BatchNormalization(scale=False, epsilon=0.1),
            n.PReLU(shared_axes=[1, 2]),
            n.SpatialDropout2D(0.5),
            n.Conv2D(4, (2, 3), padding="same", name="conv2d", activation="hard_sigmoid"),
            n.BatchNormalization(center=False),
            n.MaxPooling2D(3, 2, padding="same"),
            n.Flatten(),
            n.Dropout(0.5),
            n.BatchNormalization(),
            n.LeakyReLU(),
            n.Dense(5, activation="softmax"),
        ]
    )


@among(SMALL)
def windows(k: Any) -> Any:
    n = k.layers
    x = k.Input((9, 8, 4))
    layers = [
        n.Conv2D(2, 3, dilation_rate=2, padding="same"),
        n.Conv2D(6, (1, 4), strides=(3, 2), padding="same", groups=2, use_bias=False),
        n.DepthwiseConv2D(3, strides=2, padding="same", depth_multiplier=2),
        n.SeparableConv2D(3, (3, 2), depth_multiplier=2, activation="relu"),
        n.Conv2DTranspose(2, 3, strides=2, padding="same"),
        n.Conv2DTranspose(2, (4, 2), strides=(2, 3), padding="same"),
        n.Conv2DTranspose(2, (3, 2), strides=(2, 3)),
        n.Conv2DTranspose(2, (3, 4), strides=3, padding="same", output_padding=(1, 2)),
        n.Conv2DTranspose(2, 3, strides=2, output_padding=1),
        n.AveragePooling2D(3, 2, padding="same"),
        n.AveragePooling2D((2, 4), 1, padding="same"),
        n.MaxPooling2D(),
        n.ZeroPadding2D(((1, 0), (2, 3))),
        n.Cropping2D(((1, 0), (2, 3))),
        n.UpSampling2D((3, 1)),
        n.UpSampling2D(2, interpolation="bilinear"),
        n.GlobalMaxPooling2D(),
        n.GlobalAveragePooling2D(keepdims=True),
        n.Dense(3),
    ]
    return k.Model(x, [layer(x) for layer in layers])


@among(SMALL)
def long_strides(k: Any) -> Any:
    """`same` padding where a stride passes the kernel. Sizes 12 to 16 end on each phase of 5."""
    n = k.layers
    line, volume = k.Input((None, 2)), k.Input((None, 4, None, 1))
    image, strip = k.Input((None, None, 2)), k.Input((None, 10, 2))
    outputs = []
    for extra in range(5):
        y = n.ZeroPadding1D((0, extra))(line)
        layers = [n.Conv1D(2, size, 5, "same") for size in (2, 3)]
        layers += [n.MaxPooling1D(3, 5, "same"), n.AveragePooling1D(3, 5, "same")]
        outputs.append(n.Concatenate()([layer(y) for layer in layers]))
    outputs += [
        n.Conv1DTranspose(2, 2, 5, "same")(line),
        n.Conv2D(2, (3, 1), (2, 4), "same")(image),
        n.DepthwiseConv2D(3, 6, "same")(image),
        n.SeparableConv2D(2, (4, 2), 12, "same")(image),
        n.Conv2DTranspose(2, (1, 3), (3, 5), "same")(image),
        n.MaxPooling2D(3, (2, 5), "same")(strip),
        n.MaxPooling2D((3, 2), (2, 3), "same")(image),
        n.AveragePooling2D((4, 2), (7, 5), "same")(strip),
        n.Conv3D(2, (3, 1, 3), (6, 4, 2), "same")(volume),
        n.AveragePooling3D(3, (2, 6, 6), "same")(volume),
        n.Conv3DTranspose(1, (1, 2, 1), (1, 4, 3), "same")(volume),
    ]
    if is_keras3(k):
        outputs.append(n.DepthwiseConv2D((3, 2), 7, "same", dilation_rate=(3, 2))(strip))
        outputs.append(n.DepthwiseConv2D(3, 2, "same", dilation_rate=2)(image))
    model = k.Model([line, image, strip, volume], outputs)
    model.compile(jit_compile=True)  # Without XLA, the 3-D kernels for the CPU shift such windows.
    return model


@among(EVERY_VERSION)
def slices(k: Any) -> Any:
    n = k.layers
    x, free = k.Input((5, 6, 2)), k.Input((None, None, 2))
    y, z = n.Conv2D(4, 1)(x), n.Conv2D(3, 1)(free)
    outputs = [
        n.Conv2D(2, 2)(y[:, 1:-1, :, ::2]),
        n.Conv2D(2, 2)(y[:, :, :, -1][:, :, :, None]),
        n.Dense(2)(y[:, 2, ::-1]),
        y[:, None, -2:0:-2, 100::-4, None, -100:3],
        y[::-1, :, 0],
        y[:, :],
        n.Flatten()(y)[:, 3:40:5],
        n.Conv2D(2, 2)(z[:, :-3, ::-1, 1:]),
        z[:, -1, 4:1:-1],
    ]
    return k.Model([x, free], outputs)


@among(EVERY_VERSION)
def ellipses(k: Any) -> Any:
    x = k.Input((4, 3, 2))
    y = k.layers.Conv2D(4, 1)(x)
    return k.Model(x, [y[:, 1:-1, ..., ::2], y[..., 2][..., None], y[..., 1:, None, 0], y[:, ...]])


@among(EVERY_VERSION)
def reshape_operations(k: Any) -> Any:
    n = k.layers
    ops = k.ops if is_keras3(k) else tf
    x, free = k.Input((4, 6, 2)), k.Input((None, 3))
    y = n.Conv2D(3, 1)(x)
    outputs = [
        n.Dense(2)(ops.reshape(y, (-1, 72))),
        n.Conv1D(2, 3)(ops.reshape(y, [-1, 24, 3])),
        n.Conv2D(2, 2)(ops.reshape(n.Dense(12)(n.Flatten()(y)), (-1, 2, 2, 3))),
        ops.reshape(n.Dense(2)(ops.reshape(y, (-1, 9))), (-1, 16)),
        n.Conv2D(2, 2)(ops.reshape(y, (-1, 2, 6, 3))),
        ops.reshape(y, (-1,)),
        ops.reshape(n.Conv1D(2, 1)(free), (-1, 4)),
        n.Conv2D(2, 2)(ops.expand_dims(ops.squeeze(n.Conv2D(1, 1)(y), -1), 3)),
        ops.squeeze(ops.expand_dims(y, 1), axis=[1]),
    ]
    return k.Model([x, free], outputs)


@among(SMALL)
def channels_first(k: Any) -> Any:
    """Under this default, Keras 3 aligns a scale with the third axis from the end."""
    k.backend.set_image_data_format("channels_first")
    n = k.layers
    free, fixed = k.Input((3, None, None)), k.Input((2, 4, 4))
    rows = np.arange(1.0, 9.0).reshape(2, 4).tolist()
    if not is_keras3(k):
        return k.Model(fixed, n.Rescaling([1.0, 2.0, 3.0, 4.0])(fixed))
    outputs = [
        n.GlobalMaxPooling2D()(n.Rescaling([0.5, 2.0, -1.0])(free)),
        n.Rescaling(rows)(fixed),
    ]
    return k.Model([free, fixed], outputs)


@among(SMALL)
def casts(k: Any) -> Any:
    cast = k.ops.cast if is_keras3(k) else tf.cast
    x = k.Input((3, 2, 3), dtype="uint8")
    y = k.layers.Conv2D(2, 1)(cast(x, "float32") / 16)
    return k.Model(x, y - cast(cast(y, "int32"), "float32"))


@among(SMALL)
def renorm(k: Any) -> Any:
    n = k.layers
    frozen = n.BatchNormalization(renorm=True, scale=False, trainable=False)
    inner = k.Sequential([frozen, n.Conv2D(3, 1), n.BatchNormalization(renorm=True)])
    clipped = n.BatchNormalization(renorm=True, renorm_clipping={"rmax": 2.0, "dmax": 1.0})
    return k.Sequential([k.Input((4, 3, 2)), n.Conv2D(3, 1), clipped, inner])


@among(SMALL)
def activations(k: Any) -> Any:
    n = k.layers
    x = k.Input((3, 2, 3))
    y = n.Rescaling(4.0)(n.Conv2D(4, 1)(x))
    names = (
        "linear relu sigmoid tanh elu selu gelu mish softplus softsign swish hard_sigmoid softmax"
    )
    if is_keras3(k):
        names += " relu6 leaky_relu hard_swish log_softmax celu"
    layers = [n.Activation(name) for name in names.split()]
    layers += [
        n.ReLU(6.0),
        n.ReLU(negative_slope=0.2),
        n.ReLU(2.0, 0.1, 0.5),
        n.ReLU(threshold=1.0),
    ]
    layers += [n.ELU(0.5), n.LeakyReLU(0.05), n.PReLU(), n.Softmax(1), n.Softmax([1, 3])]
    layers += [n.Conv2D(4, 1, activation=n.LeakyReLU(0.4))]
    return k.Model(x, n.Concatenate()([layer(y) for layer in layers]))


@among(SMALL)
def operations(k: Any) -> Any:
    x = k.Input((3, 2, 3))
    y = k.layers.Conv2D(4, 1)(x) * 4
    nn = k.ops if is_keras3(k) else tf.nn
    parts = [nn.softmax(y), nn.log_softmax(y, axis=1), nn.leaky_relu(y, 0.1), nn.elu(y), nn.selu(y)]
    parts += [nn.gelu(y), nn.gelu(y, approximate=not is_keras3(k)), nn.silu(y), nn.relu6(y)]
    if not is_keras3(k):
        return k.Model(x, tf.concat(parts, axis=-1))
    parts += [nn.celu(y, 2.0), nn.clip(y, -1, 2), nn.sqrt(nn.abs(y)), nn.square(y), nn.power(y, 3)]
    parts += [y - nn.mean(y, (1, 2), keepdims=True), y * nn.max(y, -1, keepdims=True)]
    return k.Model(x, [nn.concatenate(parts, 3), nn.sum(nn.transpose(y, (0, 2, 3, 1)), 1)])


@among(SMALL)
def normalizations(k: Any) -> Any:
    n = k.layers
    x = k.Input((4, 3, 2))
    y = n.Conv2D(5, 1)(x)
    layers = [
        n.LayerNormalization(),
        n.LayerNormalization([1, 2], epsilon=0.5, center=False),
        n.LayerNormalization([1, 2, 3], scale=False),
        n.BatchNormalization(2),
        n.BatchNormalization(center=False, scale=False),
        n.Normalization(axis=None),
        n.Normalization(axis=(1, 3)),
        n.Normalization(mean=[1, 2, 3, 4, 5], variance=[5, 4, 3, 2, 1], invert=True),
    ]
    return k.Model(x, n.Concatenate(1)([layer(y) for layer in layers]))


@among(SMALL)
def merges(k: Any) -> Any:
    n = k.layers
    image, side = k.Input((6, 5, 3), name="image"), k.Input((4,), name="side")
    a, b = n.Conv2D(4, 3)(image), n.Conv2D(4, 3)(image)
    gate = through(a, n.GlobalAveragePooling2D(), n.Dense(4, activation="sigmoid"))
    mixed = n.Average()([n.Multiply()([a, gate]), n.Multiply()([b, n.Reshape((1, 1, 4))(gate)]), a])
    mixed = n.Maximum()([n.Subtract()([mixed, b]), n.Add()([side, a, b])])
    scaled = (1.5 - 2.0 * (mixed + 3)) / 4 * np.arange(1, 5, dtype=np.float32) + a * b
    scaled = k.ops.relu(-scaled) if is_keras3(k) else tf.nn.relu(0 - scaled)
    rows = n.Concatenate()([n.Flatten()(scaled), side, n.Flatten()(n.MaxPooling2D()(a))])
    return k.Model([image, side], {"scores": n.Dense(3)(rows), "map": scaled})


@among(SMALL)
def shapes(k: Any) -> Any:
    n = k.layers
    x = k.Input((4, 6, 2))
    y = n.Conv2D(3, 1)(x)
    flat = n.Flatten()(y)
    outputs = [
        flat,
        n.Activation("tanh")(flat),
        through(y, n.Reshape((-1, 3)), n.Conv1D(2, 3), n.Permute((2, 1)), n.Dense(2)),
        through(y, n.Reshape((3, 4, 6)), n.Conv2D(2, 2)),
        through(y, n.Permute((3, 1, 2)), n.Conv2D(2, 2), n.Reshape((-1,)), n.Dense(2)),
        through(y, n.Flatten(data_format="channels_first"), n.Dense(2)),
        through(flat, n.Reshape((2, 2, 18)), n.LayerNormalization()),
        n.Add()([y, n.Reshape((4, 6, 3))(n.Dense(72)(flat))]),
    ]
    return k.Model(x, outputs)


@among(SMALL)
def autoencoder(k: Any) -> Any:
    n = k.layers
    encoder = [k.Input((6, 6, 1)), n.Conv2D(3, 3, 2), n.Flatten(), n.Dense(4), n.Dense(18)]
    middle = [n.BatchNormalization(), n.PReLU(), n.Reshape((3, 2, 3)), n.BatchNormalization()]
    return k.Sequential([*encoder, *middle, n.Conv2DTranspose(2, 3, 2, padding="same")])


@among(SMALL)
def sequences(k: Any) -> Any:
    n = k.layers
    layers = [n.Conv1D(4, 3, padding="causal", dilation_rate=2), n.Conv1D(3, 4, 2, padding="same")]
    layers += [n.SeparableConv1D(4, 2), n.DepthwiseConv1D(2), n.ZeroPadding1D((1, 2))]
    layers += [n.UpSampling1D(3), n.Cropping1D((2, 1)), n.AveragePooling1D(3, 2, "same")]
    layers += [n.Conv1DTranspose(3, 3, 2), n.MaxPooling1D(), n.GlobalAveragePooling1D()]
    return k.Sequential([k.Input((17, 2)), *layers])


@among(SMALL)
def tokens(k: Any) -> Any:
    n = k.layers
    layers = [n.Dense(4, activation="gelu"), n.BatchNormalization(), n.LayerNormalization()]
    return k.Sequential([k.Input((5, 3)), *layers, n.Flatten(), n.Dense(2)])


@among(EVERY_VERSION)
def nested(k: Any) -> Any:
    n = k.layers
    shared = n.Conv2D(3, 3, padding="same")
    a, b = k.Input((5, 5, 3)), k.Input((5, 5, 3))
    frozen = k.Sequential([k.Input((5, 5, 3)), n.Conv2D(3, 1), n.BatchNormalization()])
    frozen.trainable = False
    left = through(a, frozen, n.BatchNormalization(), shared, n.Conv2D(3, 1))
    pair = k.Model([a, b], [left, n.Subtract()([shared(b), a])])
    head = k.Sequential([n.BatchNormalization(), n.Conv2D(3, 1)])
    c = k.Input((5, 5, 3))
    last = k.Model(c, n.Conv2D(2, 2)(c))
    x = k.Input((5, 5, 3))
    outer = n.Conv2D(3, 1)
    first, second = pair([x, outer(x)])
    third, fourth = pair([head(second), outer(first)])
    return k.Model(x, [last(n.Subtract()([head(third), fourth])), last(x)])


@among(EVERY_VERSION)
def shared_by_models(k: Any) -> Any:
    shared = k.layers.Dense(3)
    a, x = k.Input((3,)), k.Input((3,))
    inner = k.Model(a, through(a, shared, k.layers.Dense(3)))
    return k.Model(x, through(x, shared, inner, k.layers.Dense(3)))


@among(SMALL)
def renamed(k: Any) -> Any:
    """The variables keep the names that their layers had."""
    n = k.layers
    layers = [n.Dense(3, trainable=False), n.BatchNormalization(), n.Dense(3), n.Dense(3)]
    inner = k.Sequential([k.Input((3,)), *layers])
    for i, layer in enumerate(layers):
        setattr(layer, "name" if is_keras3(k) else "_name", f"part{i}")
    return k.Sequential([k.Input((3,)), inner, n.Dense(2)])


@among(SMALL)
def repvgg(k: Any) -> Any:
    n = k.layers
    x = k.Input((8, 8, 4))
    branches = [n.Conv2D(4, size, padding="same", use_bias=False)(x) for size in (3, 1)] + [x]
    y = n.ReLU()(n.Add()([n.BatchNormalization()(branch) for branch in branches]))
    y = through(y, n.ZeroPadding2D(), n.Conv2D(5, 3, 2), n.BatchNormalization())
    y = n.Conv2D(2, 1)(n.Multiply()([y, n.Activation("sigmoid")(y)]))
    return k.Model(x, y * n.Activation("sigmoid")(y))


@among(SMALL)
def unet(k: Any) -> Any:
    n = k.layers

    def block(y: Any, width: int) -> Any:
        return through(y, n.Conv2D(width, 3, padding="same"), n.BatchNormalization(), n.ReLU())

    x = k.Input((None, None, 3), dtype="uint8")
    top = block(n.Rescaling(1 / 255)(x), 4)
    middle = block(n.MaxPooling2D()(top), 6)
    y = block(n.Conv2D(6, 3, 2, padding="same")(middle), 8)
    y = block(n.Concatenate()([n.Conv2DTranspose(6, 2, 2, padding="same")(y), middle]), 6)
    y = block(n.Concatenate()([n.UpSampling2D()(y), top]), 4)
    return k.Model(x, n.Conv2D(3, 1, activation="softmax")(y))


@among(CUSTOM)
def custom(k: Any) -> Any:
    class Gain(k.layers.Layer):
        def __init__(self, shift: float = 0.0, **options: Any) -> None:
            super().__init__(**options)
            self.shift = shift

        def build(self, shape: Any) -> None:
            self.beta = self.add_weight(name="beta", shape=(shape[-1],))
            self.gamma = self.add_weight(name="gamma", shape=(shape[-1],))

        def call(self, x: Any) -> Any:
            return x * self.gamma + self.beta + self.shift

        def get_config(self) -> dict[str, Any]:
            return {**super().get_config(), "shift": self.shift}

    def cube(x: Any) -> Any:
        return x * x * x

    share = k.layers.Lambda(lambda x: x / x.shape[-1], name="share")
    layers = [k.layers.Conv2D(3, 1, activation=cube), k.layers.Conv2D(4, 1), share, Gain(0.7)]
    return k.Sequential([k.Input((4, 5, 2)), *layers])


@among(REFUSED)
def recurrent(k: Any) -> Any:
    return k.Sequential([k.Input((3, 2)), k.layers.LSTM(2, name="memory")])


@among(REFUSED)
def always_random(k: Any) -> Any:
    x = k.Input((3,))
    return k.Model(x, k.layers.Dropout(0.5, name="noise")(x, training=True))
