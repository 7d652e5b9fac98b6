"""Writes TFLite files with LiteRT's own schema classes, and runs them in the reference engines."""

from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_micro.python.tflite_micro import runtime

NONE, RELU, RELU_N1_TO_1, RELU6 = range(4)
SAME, VALID = range(2)


class Lite:
    """One graph whose activations all have `dtype`. Methods return the indices of tensors."""

    def __init__(self, dtype, seed=0):
        self.dtype = np.dtype(dtype)
        self.is_float = self.dtype.kind == "f"
        self.rng = np.random.default_rng(seed)
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.model = schema.ModelT(
            version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()]
        )

    def grid(self, span=8.0):
        """A random scale and zero point, for numbers that spread about so far."""
        if self.is_float:
            return None
        middle = 128 if self.dtype == np.uint8 else 0
        return span / 255 * self.rng.uniform(0.7, 1.4), middle + self.rng.integers(-60, 60)

    def grid_of(self, x):
        own = self.graph.tensors[x].quantization
        return own and (own.scale[0], own.zeroPoint[0])

    def shape(self, x):
        return list(self.graph.tensors[x].shape)

    def tensor(self, shape, grid=None, dtype=None, data=None, axis=0):
        kind = getattr(schema.TensorType, np.dtype(dtype or self.dtype).name.upper())
        tensor = schema.TensorT(shape=list(shape), type=kind, name=f"t{len(self.graph.tensors)}")
        if grid:
            scales = np.atleast_1d(np.float32(grid[0]))
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales,
                zeroPoint=np.full(len(scales), grid[1], np.int64),
                quantizedDimension=axis,
            )
        if data is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(data=np.frombuffer(data.tobytes(), np.uint8)))
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, *shape, grid=None, dtype=None):
        grid = None if dtype == np.float32 else grid or self.grid()
        self.graph.inputs.append(self.tensor(shape, grid, dtype))
        return self.graph.inputs[-1]

    def const(self, data, grid=None, axis=0):
        return self.tensor(data.shape, grid, data.dtype, data, axis)

    def ints(self, values):
        return self.const(np.array(values, np.int32))

    def numbers(self, shape, dtype=None):
        dtype = np.dtype(dtype or self.dtype)
        if dtype.kind == "f":
            return self.rng.standard_normal(shape).astype(dtype)
        return self.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)

    def add_operator(self, name, inputs, outputs, options=None, **fields):
        code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        custom = name if code == schema.BuiltinOperator.CUSTOM else None
        self.model.operatorCodes.append(
            schema.OperatorCodeT(
                deprecatedBuiltinCode=min(code, 127), builtinCode=code, customCode=custom
            )
        )
        op = schema.OperatorT(opcodeIndex=len(self.graph.operators), inputs=inputs, outputs=outputs)
        if options:
            op.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            op.builtinOptions = getattr(schema, f"{options}OptionsT")(**fields)
        self.graph.operators.append(op)
        return op

    def op(self, name, inputs, shape=None, options=None, grid=None, dtype=None, **fields):
        """By default its result has the shape of the first input, and a grid of its own."""
        grid = grid or (None if dtype and np.dtype(dtype).itemsize > 1 else self.grid())
        y = self.tensor(self.shape(inputs[0]) if shape is None else shape, grid, dtype)
        self.add_operator(name, inputs, [y], options, **fields)
        return y

    def move(self, name, inputs, shape, options=None, **fields):
        return self.op(name, inputs, shape, options, self.grid_of(inputs[0]), **fields)

    def weights(self, x, shape, axis=0, by_channel=True):
        """The weights and the bias."""
        outputs, size = shape[axis], (np.prod(shape) / shape[axis]) ** -0.5
        if self.is_float:
            return [
                self.const(self.numbers(shape) * np.float32(size)),
                self.const(self.numbers([outputs])),
            ]
        is_signed = self.dtype == np.int8
        scales = size / 100 * self.rng.uniform(0.5, 1.5, outputs if is_signed and by_channel else 1)
        zero = 0 if is_signed else self.rng.integers(100, 156)
        weight = self.const(
            self.numbers(shape).clip(-127, None if is_signed else 255)
            if is_signed
            else self.numbers(shape),
            (scales, zero),
            axis,
        )
        bias = self.rng.integers(-3000, 3000, outputs).astype(np.int32)
        return [weight, self.const(bias, (np.float32(scales) * self.grid_of(x)[0], 0))]

    def slid(self, x, kernel, stride, padding, dilation=(1, 1)):
        reach = [(k - 1) * d if padding == VALID else 0 for k, d in zip(kernel, dilation)]
        return [-(-(size - r) // s) for size, r, s in zip(self.shape(x)[1:3], reach, stride)]

    def conv(self, x, outputs, kernel=(3, 3), stride=(1, 1), padding=SAME, dilation=(1, 1),
             act=NONE, depthwise=False, groups=1):  # fmt: skip
        batch, _, _, channels = self.shape(x)
        fields = {"padding": padding, "strideH": stride[0], "strideW": stride[1]}
        fields |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
        fields |= {"fusedActivationFunction": act}
        shape = [batch, *self.slid(x, kernel, stride, padding, dilation), outputs]
        if not depthwise:
            operands = [x, *self.weights(x, [outputs, *kernel, channels // groups])]
            return self.op("CONV_2D", operands, shape, "Conv2D", **fields)
        operands = [x, *self.weights(x, [1, *kernel, outputs], 3)]
        fields["depthMultiplier"] = outputs // channels
        return self.op("DEPTHWISE_CONV_2D", operands, shape, "DepthwiseConv2D", **fields)

    def dense(self, x, outputs, by_channel=False, **fields):
        width = int(np.prod(self.shape(x)[1:]))
        operands = [x, *self.weights(x, [outputs, width], by_channel=by_channel)]
        return self.op(
            "FULLY_CONNECTED", operands, [self.shape(x)[0], outputs], "FullyConnected", **fields
        )

    def pool(self, name, x, kernel, stride, padding, act=NONE):
        shape = [self.shape(x)[0], *self.slid(x, kernel, stride, padding), self.shape(x)[3]]
        fields = {"filterHeight": kernel[0], "filterWidth": kernel[1], "padding": padding}
        fields |= {"strideH": stride[0], "strideW": stride[1], "fusedActivationFunction": act}
        return self.move(name, [x], shape, "Pool2D", **fields)

    def shares(self):
        """The grid of probabilities."""
        return None if self.is_float else (1 / 256, np.iinfo(self.dtype).min)

    def softmax(self, x, beta=1.0):
        return self.op("SOFTMAX", [x], None, "Softmax", self.shares(), beta=beta)

    def save(self, *outputs, path="m.tflite"):
        self.graph.outputs = list(outputs)
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        Path(path).write_bytes(builder.Output())
        return path

    def feed(self):
        names = {value: key for key, value in vars(schema.TensorType).items()}
        tensors = [self.graph.tensors[index] for index in self.graph.inputs]
        return {t.name: self.numbers(t.shape, names[t.type].lower()) for t in tensors}


def in_litert(path, feed, resolver=OpResolverType.BUILTIN_REF):
    engine = Interpreter(str(path), experimental_op_resolver_type=resolver)
    engine.allocate_tensors()
    for port, x in zip(engine.get_input_details(), feed.values()):
        engine.set_tensor(port["index"], x)
    engine.invoke()
    return [engine.get_tensor(port["index"]) for port in engine.get_output_details()]


def in_micro(path, feed):
    engine = runtime.Interpreter.from_file(str(path), arena_size=1 << 24)
    for index, x in enumerate(feed.values()):
        engine.set_input(x, index)
    engine.invoke()
    count = schema.Model.GetRootAs(Path(path).read_bytes()).Subgraphs(0).OutputsLength()
    return [engine.get_output(index).copy() for index in range(count)]
