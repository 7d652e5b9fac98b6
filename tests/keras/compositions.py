"""Small models that nest and share layers, which each version of Keras records its own way."""

from typing import Any

import numpy as np

from architectures import EVERY_VERSION, REFUSED, among, is_keras3, through


@among(EVERY_VERSION)
def augmented(k: Any) -> Any:
    n = k.layers
    x = k.Input((6, 5, 3))
    y = through(x, n.RandomFlip(), n.RandomRotation(0.2), n.RandomZoom(0.3), n.RandomContrast(0.5))
    y = k.Sequential([n.RandomTranslation(0.2, 0.2), n.Normalization(), n.RandomZoom(0.4)])(y)
    inner = k.Input((6, 5, 3))
    y = k.Model(inner, n.Conv2D(3, 1)(n.RandomFlip()(inner)))(y)
    if is_keras3(k):
        y = through(y, n.RandomShear(0.2, 0.2), n.RandomHue(0.3), n.RandAugment(), n.MixUp())
        y = n.Pipeline([n.RandomGrayscale(), n.Dropout(0.5), n.BatchNormalization()])(y)
    else:
        y = through(y, n.RandomBrightness(0.4), n.RandomHeight(0.2))
    return k.Model(x, n.Conv2D(2, 3)(y))


@among(EVERY_VERSION)
def nested_inputs(k: Any) -> Any:
    """A model drops or adds a last axis of 1, and casts, to fit its Input."""
    n = k.layers

    def functional(shape: tuple[int, ...], *layers: Any, dtype: str = "float32") -> Any:
        port = k.Input(shape, dtype=dtype)
        return k.Model(port, through(port, *layers))

    x = k.Input((4, 3, 2))
    y = n.Rescaling(5.0)(n.Conv2D(1, 1)(x))
    plane = n.Reshape((4, 3))(y)
    outputs = [
        functional((4, 3), n.Softmax())(y),
        k.Sequential([k.Input((4, 3)), n.PReLU()])(y),
        functional((4, 3, 1), n.Softmax(2))(plane),
        k.Sequential([k.Input((4, 3, 1)), n.Softmax(1)])(plane),
        functional((4, 3, 1), n.Rescaling(0.5), dtype="int32")(y),
        functional((4, 3), n.Rescaling(2.0), dtype="bool")(n.ReLU()(y)),
        k.Sequential([k.Input((4, 3, 1), dtype="uint8"), n.Rescaling(0.1)])(y * y),
        functional((4, 3, 1), n.Rescaling(1.0, -500.0), dtype="float16")(y + 500),
    ]
    if not is_keras3(k):
        outputs.append(functional((4, 3, 1), n.Conv2D(2, 2))(plane))
    return k.Model(x, outputs)


@among(EVERY_VERSION)
def layers_as_activations(k: Any) -> Any:
    n = k.layers
    shared = n.PReLU(shared_axes=[1, 2])
    inner = [n.Conv2D(3, 1, activation=n.PReLU()), n.Conv2D(3, 1, activation=n.ReLU(2.0, 0.1))]
    x = k.Input((4, 3, 2))
    y = n.Conv2D(3, 1, activation=shared)(x)
    y = through(y, n.DepthwiseConv2D(2, activation=shared), k.Sequential(inner), shared)
    y = n.Conv2DTranspose(2, 2, activation=n.BatchNormalization())(y)
    y = through(y, n.Activation(n.PReLU()), n.Flatten(), n.Activation(n.PReLU()))
    y = n.Dense(4, activation=k.Sequential([n.Dense(4), n.Activation("tanh")]))(y)
    model = k.Model(x, n.Dense(3, activation=n.Softmax())(y))
    model(np.zeros((1, 4, 3, 2)))  # Keras 3 builds an activation when it first runs.
    return model


@among(EVERY_VERSION)
def shared_by_siblings(k: Any) -> Any:
    """Layers that are first met inside a nested model, among others of their class."""
    n = k.layers
    twice, thrice = n.Dense(3), n.Dense(3)
    block = k.Sequential([k.Input((3,)), n.Dense(3), n.BatchNormalization()])
    first = k.Sequential([k.Input((3,)), n.Dense(3), twice, thrice, block])
    second = k.Sequential([k.Input((3,)), thrice, n.Dense(3), block, twice, n.Dense(3)])
    x = k.Input((3,))
    return k.Model(x, through(x, first, n.Dense(3), thrice, second, thrice, n.Dense(3)))


@among(EVERY_VERSION)
def namesakes(k: Any) -> Any:
    """The first layer has the name of a shared one, and weights of its own."""
    n = k.layers
    shared = n.Dense(3, name="mix")
    first = k.Sequential([k.Input((3,)), n.Dense(3, name="mix")])
    second = k.Sequential([k.Input((3,)), shared, n.Dense(3)])
    x = k.Input((3,))
    return k.Model(x, through(x, first, shared, second, n.Dense(3)))


@among(EVERY_VERSION)
def siamese(k: Any) -> Any:
    n = k.layers
    port = k.Input((4, 4, 2))
    tower = k.Model(port, through(port, n.Conv2D(2, 3), n.BatchNormalization(), n.Flatten()))
    head = n.Dense(3)
    head(tower(k.Input((4, 4, 2))))  # Calls that are no part of the model.
    a, b = k.Input((4, 4, 2)), k.Input((4, 4, 2))
    left, right = tower(a), tower(b)
    return k.Model([a, b], [n.Subtract()([head(right), head(left)]), right])


@among(REFUSED)
def shared_namesakes(k: Any) -> Any:
    """Nothing says which of two layers of one name is used again."""
    layers = [k.layers.Dense(3, name="mix") for _ in range(2)]
    x = k.Input((3,))
    return k.Model(x, through(x, *(k.Sequential([layers[i]]) for i in (0, 1, 0))))


@among(REFUSED)
def always_flipped(k: Any) -> Any:
    x = k.Input((3, 3, 1))
    return k.Model(x, k.layers.RandomFlip()(x, training=True))
