"""No step recurses on the depth of the graph. tests/bench measures the time."""

import resource

import onnx

from judge import op_counts, opt
from net import Net


def small_stack():
    resource.setrlimit(resource.RLIMIT_STACK, (2**19, 2**19))


def test_long_chain_in_reverse_order():
    n = Net("chain")
    y = n.input(2)
    for _ in range(5_000):
        y = n.op("Identity", n.add(n.op("Tanh", y), "x"))
    n.output(y)
    model = n.model()
    model.graph.node.reverse()
    onnx.save(model, "in.onnx")
    opt("in.onnx", "-o", "middle.json", "--verify", preexec_fn=small_stack)
    opt("-O", "middle.json", "-o", "out.onnx", preexec_fn=small_stack)
    assert op_counts("out.onnx") == {"Tanh": 5_000, "Add": 5_000}
