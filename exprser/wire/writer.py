"""A tree's one encoding: `[constants, record types, functions, steps]`.

Each table holds an entry once, in order of first use, and variables are numbered by first
appearance, so the bytes depend on nothing but what the tree says.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .. import parameters, values
from .. import tree as t
from ..errors import CaptureError, PayloadError
from ..values import pack
from .envelope import FUNCTION, JOB, Envelope
from .layout import (
    BARE,
    CAPTURED,
    HELPER,
    INTEGER,
    KINDS,
    LITERAL,
    NODE,
    NODES,
    OPTIONAL,
    SINCE,
    TEXT,
    TEXTS,
    VALUE,
)

_LAYOUTS = {
    cls: (number, [(position, field) for position, field in enumerate(fields, 1) if field != TEXT])
    for number, (cls, fields) in KINDS.items()
}
"""Each kind's number, and the fields that need converting. Text is written unchanged."""


class Writer:
    """Writes one body. `captured` gives the encoding of a `Captured` node's value."""

    def __init__(self, captured: Callable[[t.Captured], bytes]) -> None:
        self._captured = captured
        self._constants: dict[bytes, int] = {}
        self._records: dict[t.RecordType, int] = {}
        self._functions: dict[bytes, int] = {}
        self._written: dict[int, int] = {}
        self.version = 1
        """The oldest format that holds all that has been written."""

    def code(self, root: t.Function | tuple[t.Step, ...]) -> bytes:
        """All of the body that follows its constants."""
        return pack(self._tables(root))[1:]

    def _tables(self, root: t.Function | tuple[t.Step, ...]) -> list[Any]:
        steps = []
        if isinstance(root, t.Function):
            self._function(root)
        else:
            for step in root:
                functions = [None if f is None else self._function(f) for f in step.functions]
                steps.append([step.op, [*step.inputs], functions, self._value(step.options)])
        records = [[kind, name, [*fields]] for kind, name, fields in self._records]
        return [records, [*self._functions], steps]

    def body(self, root: t.Function | tuple[t.Step, ...]) -> bytes:
        tables = self._tables(root)
        self.version = max([self.version, *map(values.oldest_format, self._constants)])
        return pack([[*self._constants], *tables])

    def _value(self, value: object) -> bytes:
        data = values.encode(value)
        self.version = max(self.version, values.oldest_format(data))
        return data

    def _function(self, function: t.Function) -> int:
        if id(function) not in self._written:
            slots = {slot: slot for slot in range(function.arity)}
            body = self._node(function.body, slots)
            names = [*map(function.variables.__getitem__, slots)]
            entry = pack([function.name, function.arity, names, body])
            self._written[id(function)] = self._functions.setdefault(entry, len(self._functions))
        return self._written[id(function)]

    def _node(self, node: Any, slots: dict[int, int]) -> Any:
        cls = type(node)
        if cls is t.Var:
            return slots.setdefault(node.slot, len(slots))
        if cls is t.Const:
            value = node.value
            if type(value) in BARE:
                return value
            if type(value) is int and -(1 << 63) <= value < 1 << 64:
                return [INTEGER, value]
            return [LITERAL, self._value(value)]
        if cls is t.Captured:
            position = self._constants.setdefault(self._captured(node), len(self._constants))
            return [CAPTURED, node.name, position]
        if cls in SINCE:
            self.version = max(self.version, SINCE[cls])
        number, fields = _LAYOUTS[cls]
        out: list[Any] = [number, *node]
        for position, field in fields:
            part = out[position]
            if field == NODE:
                out[position] = self._node(part, slots)
            elif field == NODES:
                items = out[position] = []
                for item in part:
                    items.append(self._node(item, slots))
            elif field == TEXTS:
                out[position] = [*part]
            elif field == OPTIONAL:
                out[position] = [] if part is None else self._node(part, slots)
            elif field == HELPER:
                out[position] = self._function(part)
            elif field == VALUE:
                out[position] = self._value(part)
            else:
                out[position] = self._records.setdefault(part, len(self._records))
        return out


def encode(root: t.Function | tuple[t.Step, ...]) -> bytes:
    """The payload of a validated function or job, in the oldest format that can hold it."""
    encoded: dict[int, bytes] = {}

    def captured(node: t.Captured) -> bytes:
        if id(node.value) not in encoded:
            encoded[id(node.value)] = pack(node.value)
        return encoded[id(node.value)]

    kind = FUNCTION if isinstance(root, t.Function) else JOB
    writer = Writer(captured)
    body = writer.body(root)
    if writer.version > 1:
        try:
            parameters.declared(root)
        except PayloadError as error:
            raise CaptureError(error.code, error.message, error.hint) from None
    return Envelope(kind, body, version=writer.version).seal()


class PreparedFunction:
    """A function whose code is encoded once, to be shipped with different captured values."""

    def __init__(self, function: t.Function) -> None:
        self._function = function
        found: dict[int, t.Captured] = {}

        def note(node: t.Captured) -> bytes:
            found[id(node)] = node
            return b""

        writer = Writer(note)
        writer.code(function)
        self._version = writer.version
        self.captured = tuple(found.values())
        """The function's `Captured` nodes, its helpers' included, in order of first use."""
        self._last: tuple[list[int] | None, bytes] = None, b""

    def payload(self, live: Sequence[object]) -> bytes:
        """The payload, with these values (which need not be frozen) in place of `captured`'s."""
        constants: dict[bytes, int] = {}
        positions = [
            constants.setdefault(values.snapshot(value, node.name), len(constants))
            for node, value in zip(self.captured, live, strict=True)
        ]
        # Equal values share an entry, so the code depends on which of them are equal.
        known, code = self._last
        if positions != known:
            stand_ins = {id(n): b"%d" % p for n, p in zip(self.captured, positions, strict=True)}
            code = Writer(lambda node: stand_ins[id(node)]).code(self._function)
            self._last = positions, code
        body = b"".join([b"\x94", pack([*constants]), code])
        version = max([self._version, *map(values.oldest_format, constants)])
        return Envelope(FUNCTION, body, version=version).seal()
