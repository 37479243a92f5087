"""Untrusted bytes as a tree whose fields have the right types. `validate` does the rest.

The tree is written again and must give the same bytes. That one comparison refuses every other
spelling: long forms, unused or repeated entries, another order, other variable numbers.
"""

from __future__ import annotations

from typing import Any, TypeVar

from msgpack import StackError

from .. import tree as t
from .. import values
from ..errors import CaptureError, PayloadError
from ..policy import Policy
from .envelope import FUNCTION, Envelope
from .layout import (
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
    VALUE,
)
from .writer import Writer

_T = TypeVar("_T")
_new = tuple.__new__
_LAYOUTS = {number: (cls, [*enumerate(fields, 1)]) for number, (cls, fields) in KINDS.items()}


def _typed(item: object, cls: type[_T]) -> _T:
    if type(item) is not cls:
        raise ValueError(f"expected {cls.__name__}, found {type(item).__name__}")
    return item


def _all(items: object, cls: type[_T]) -> tuple[_T, ...]:
    for item in (found := tuple(_typed(items, list))):
        if type(item) is not cls:
            _typed(item, cls)
    return found


def _too_many() -> PayloadError:
    hint = "split it, or raise max_nodes in the loader's policy"
    return PayloadError("too-many-nodes", "the payload has too many nodes", hint)


class _Reader:
    def __init__(self, policy: Policy, max_nodes: int) -> None:
        self._max_depth = policy.max_depth
        self._left = max_nodes
        self._values = values.Decoder(policy.max_decoded_bytes)
        self._constants: list[tuple[Any, bytes]] = []
        self._records: list[t.RecordType] = []
        self._functions: list[t.Function] = []
        self._encodings: dict[int, bytes] = {}

    def read(self, envelope: Envelope) -> t.Function | tuple[t.Step, ...]:
        constants, records, functions, steps = self._unpack(envelope.body)
        self._spend(len(constants) + len(records))
        if len(set(constants)) < len(constants):
            raise ValueError("a constant is repeated")
        for data in constants:
            self._constants.append((self._value(data), data))
        for kind, name, fields in records:
            self._spend(len(fields))
            self._records.append(t.RecordType(kind, name, _all(fields, str)))
            _all([kind, name], str)
        for data in functions:
            name, arity, names, body = self._unpack(data)
            if not 0 <= _typed(arity, int) <= len(names):
                raise ValueError("a function has more parameters than variables")
            self._spend(arity)
            function = t.Function(_typed(name, str), arity, _all(names, str), self._node(body, 1))
            self._functions.append(function)
        root = self._functions[-1] if envelope.kind == FUNCTION else tuple(map(self._step, steps))
        writer = Writer(lambda node: self._encodings[id(node)])
        if writer.body(root) != envelope.body or writer.version != envelope.version:
            raise PayloadError(
                "not-canonical",
                "the payload is not in its canonical form",
                "write it with exprser, or as docs/wire-format.md says",
            )
        return root

    def _unpack(self, data: bytes) -> Any:
        if len(data) <= self._left:
            return values.unpack(data, max_map_len=0)
        # Large enough to hold too many nodes, so stop before they are all in memory.
        allowed = 4 * self._left + 16

        def count(items: list[Any]) -> list[Any]:
            nonlocal allowed
            allowed -= 1 + len(items) // 4
            if allowed < 0:
                raise _too_many()
            return items

        return values.unpack(data, max_map_len=0, max_array_len=self._left, list_hook=count)

    def _value(self, data: object) -> Any:
        return self._values.read(_typed(data, bytes))

    def _step(self, item: Any) -> t.Step:
        op, inputs, positions, options = item
        self._spend(1 + len(inputs) + len(positions))
        functions = tuple([None if p is None else self._functions[p] for p in positions])
        options = self._values.read(_typed(options, bytes), constant=False)
        return t.Step(_typed(op, str), _all(inputs, int), functions, _typed(options, dict))

    def _spend(self, nodes: int) -> None:
        self._left -= nodes
        if self._left < 0:
            raise _too_many()

    def _node(self, item: Any, depth: int) -> Any:
        self._left -= 1
        if self._left < 0:
            raise _too_many()
        cls = type(item)
        if cls is int:
            return _new(t.Var, (item,))
        if cls is not list:
            return _new(t.Const, (item,))
        if depth > self._max_depth:
            raise RecursionError
        number = item[0]
        if number == INTEGER:
            return _new(t.Const, (item[1],))
        if number == LITERAL:
            return t.Const(self._value(item[1]))
        if number == CAPTURED:
            value, data = self._constants[item[2]]
            node = t.Captured(_typed(item[1], str), value)
            self._encodings[id(node)] = data
            return node
        cls, fields = _LAYOUTS[number]
        depth += 1
        parts = []
        for position, field in fields:
            part = item[position]
            if field == NODE:
                part = self._node(part, depth)
            elif field == NODES:
                nodes = []
                for inner in part if type(part) is list else _typed(part, list):
                    nodes.append(self._node(inner, depth))
                part = tuple(nodes)
            elif field == TEXT:
                if type(part) is not str:
                    _typed(part, str)
            elif field == TEXTS:
                part = _all(part, str)
                self._left -= len(part)
            elif field == OPTIONAL:
                part = None if part == [] else self._node(part, depth)
            elif field == HELPER:
                part = self._functions[part]
            elif field == VALUE:
                part = self._value(part)
            else:
                part = self._records[part]
                self._left -= len(part.fields)
            parts.append(part)
        return _new(cls, parts)


def decode(envelope: Envelope, policy: Policy, max_nodes: int) -> t.Function | tuple[t.Step, ...]:
    """The tree in `envelope`, not yet validated. Reading stops past `max_nodes` in all."""
    try:
        return _Reader(policy, max_nodes).read(envelope)
    except (RecursionError, StackError):
        raise PayloadError(
            "too-deep",
            f"the payload is nested more than {policy.max_depth} deep",
            "split the expression, or raise max_depth in the loader's policy",
        ) from None
    except (ValueError, TypeError, LookupError, CaptureError) as error:
        reason = str(error)[:200] or type(error).__name__
        raise PayloadError("malformed-payload", f"the payload is malformed: {reason}") from None
