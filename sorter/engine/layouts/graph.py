"""Adds nodes to an ONNX graph, in the forms that hold for every opset from 11 on."""

import itertools
from collections.abc import Iterator
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

ADDED = "sorter/"
LEAST_OPSET = 11

_KEEP_VALUES = ("Cast", "DequantizeLinear", "Flatten", "Identity", "QuantizeLinear", "Reshape", "Squeeze")

Value = str | ArrayLike
"""A tensor's name, or a constant: whole numbers become int64, and all others float32."""


class Builder:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._numbers = itertools.count(len(graph.node) + len(graph.initializer))
        self._taken = {tensor.name for tensor in graph.initializer}.union(*(node.output for node in graph.node))

    def op(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        return self.node(kind, inputs, 1, **attributes)[0]

    def node(self, kind: str, inputs: tuple[Value, ...], results: int, **attributes: Any) -> list[str]:
        outputs = [self._new_name(kind) for _ in range(results)]
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._graph.node.append(helper.make_node(kind, names, outputs, outputs[0], **attributes))
        return outputs

    def floats(self, value: Value) -> str:
        return self.op("Cast", value, to=TensorProto.FLOAT)

    def rows(self, table: str, start: int, end: int) -> str:
        return self.op("Slice", table, [start], [end], [0])

    def stack(self, *tables: Value) -> str:
        return self.op("Concat", *tables, axis=0)

    def last_step(self, name: str) -> str:
        """The kind of the last node that changed a tensor's values, more than by rounding."""
        makers = {output: node for node in self._graph.node for output in node.output}
        while name in makers and makers[name].op_type in _KEEP_VALUES:
            name = makers[name].input[0]
        return str(makers[name].op_type).removeprefix("QLinear") if name in makers else ""

    def rename_reads(self, old: str, new: str) -> None:
        """Makes the model's own nodes read `new` where they read `old`."""
        for outer in self._graph.node:
            for node in () if outer.name.startswith(ADDED) else _with_nested(outer):
                node.input[:] = [new if name == old else name for name in node.input]

    def _new_name(self, kind: str) -> str:
        """An earlier builder may have left its own in the graph."""
        names = (f"{ADDED}{kind}_{number}" for number in self._numbers)
        return next(name for name in names if name not in self._taken)

    def _constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        name = self._new_name("constant")
        kind = np.int64 if array.dtype.kind == "i" else np.float32
        self._graph.initializer.append(numpy_helper.from_array(array.astype(kind), name))
        return name


def tidy(graph: onnx.GraphProto) -> None:
    """Drops what no output needs, and puts the nodes in running order, which FP16 converters do not keep."""
    maker = {name: index for index, node in enumerate(graph.node) for name in node.output if name}
    needs: dict[int, list[int]] = {}
    read: set[str] = set()
    waiting = [maker[output.name] for output in graph.output if output.name in maker]
    while waiting:
        if (index := waiting.pop()) not in needs:
            names = [name for node in _with_nested(graph.node[index]) for name in node.input]
            read.update(names)
            needs[index] = [maker[name] for name in names if name in maker]
            waiting += needs[index]
    nodes = [graph.node[index] for index in TopologicalSorter(needs).static_order()]
    constants = [tensor for tensor in graph.initializer if tensor.name in read]
    kept = onnx.GraphProto(name=graph.name, node=nodes, initializer=constants, input=graph.input, output=graph.output)
    graph.CopyFrom(kept)


def _with_nested(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    yield node
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _with_nested(inner)
