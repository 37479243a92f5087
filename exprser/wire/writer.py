"""A tree's one encoding: `[constants, record types, functions, steps]`.

Each table holds an entry once, in order of first use, and variables are numbered by first
appearance, so the bytes depend on nothing but what the tree says.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .. import tree as t
from .. import values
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
    TEXT,
    TEXTS,
)

_LAYOUTS = {cls: (number, fields) for number, (cls, fields) in KINDS.items()}


class Writer:
    """Writes one body. `captured` gives the encoding of a `Captured` node's value."""

    def __init__(self, captured: Callable[[t.Captured], bytes]) -> None:
        self._captured = captured
        self._constants: dict[bytes, int] = {}
        self._records: dict[t.RecordType, int] = {}
        self._functions: dict[bytes, int] = {}
        self._written: dict[int, int] = {}

    def code(self, root: t.Function | tuple[t.Step, ...]) -> bytes:
        """All of the body that follows its constants."""
        steps = []
        if isinstance(root, t.Function):
            self._function(root)
        else:
            for step in root:
                functions = [None if f is None else self._function(f) for f in step.functions]
                steps.append([step.op, [*step.inputs], functions, values.encode(step.options)])
        records = [[kind, name, [*fields]] for kind, name, fields in self._records]
        return pack([records, [*self._functions], steps])[1:]

    def body(self, root: t.Function | tuple[t.Step, ...]) -> bytes:
        code = self.code(root)
        return _body([*self._constants], code)

    def _function(self, function: t.Function) -> int:
        if id(function) not in self._written:
            slots = {slot: slot for slot in range(function.arity)}
            body = self._node(function.body, slots)
            names = [function.variables[slot] for slot in slots]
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
            return [LITERAL, values.encode(value)]
        if cls is t.Captured:
            position = self._constants.setdefault(self._captured(node), len(self._constants))
            return [CAPTURED, node.name, position]
        number, fields = _LAYOUTS[cls]
        out: list[Any] = [number]
        for position, field in enumerate(fields):
            part = node[position]
            if field == NODE:
                part = self._node(part, slots)
            elif field == NODES:
                part = [self._node(item, slots) for item in part] if part else []
            elif field == TEXTS:
                part = [*part]
            elif field == OPTIONAL:
                part = [] if part is None else self._node(part, slots)
            elif field == HELPER:
                part = self._function(part)
            elif field != TEXT:
                part = self._records.setdefault(part, len(self._records))
            out.append(part)
        return out


def _body(constants: list[bytes], code: bytes) -> bytes:
    return b"".join([b"\x94", pack(constants), code])


def encode(root: t.Function | tuple[t.Step, ...]) -> bytes:
    """The payload of a validated function or job."""
    encoded: dict[int, bytes] = {}

    def captured(node: t.Captured) -> bytes:
        if id(node.value) not in encoded:
            encoded[id(node.value)] = pack(node.value)
        return encoded[id(node.value)]

    kind = FUNCTION if isinstance(root, t.Function) else JOB
    return Envelope(kind, Writer(captured).body(root)).seal()


class Template:
    """A function whose code is encoded once, to be shipped with other captured values."""

    def __init__(self, function: t.Function) -> None:
        self._function = function
        found: dict[int, t.Captured] = {}

        def note(node: t.Captured) -> bytes:
            found[id(node)] = node
            return b""

        Writer(note).code(function)
        self.captured = tuple(found.values())
        """The function's `Captured` nodes, its helpers' included, in order of first use."""
        self._last: tuple[list[int] | None, bytes] = None, b""

    def fill(self, live: Sequence[object]) -> bytes:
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
        return Envelope(FUNCTION, _body([*constants], code)).seal()
