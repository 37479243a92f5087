"""Bytecode in one vocabulary for every Python.

Fused instructions are split, spellings that differ only in speed become one, and tables are
replaced by what they hold. Nothing that decides a result is dropped: an instruction that no
expression compiles to becomes `UNKNOWN`, and code that can catch an exception is not read at all.
"""

from __future__ import annotations

import dis
from types import CodeType
from typing import Any, NamedTuple

from .dialects import Dialect


class Unreadable(Exception):
    """The code is not that of one expression."""


class Instruction(NamedTuple):
    op: str
    arg: Any = None
    takes: int = 0
    gives: int = 1
    target: int | None = None
    """Where it may jump: a position among the instructions."""


DEFAULTS, KEYWORD_DEFAULTS, _CLOSURE = 1, 2, 8
"""The bits of a `FUNCTION`'s flags."""

_NULL = Instruction("NULL")
_NOT = Instruction("NOT", takes=1)
_POP = Instruction("POP", takes=1, gives=0)
_COPY = Instruction("COPY", 1)
_RETURN = Instruction("RETURN", takes=1, gives=0)
_IS = Instruction("COMPARE", "is", 2)
_NONE = Instruction("CONST", None)

_SILENT = {"RESUME", "NOP", "NOT_TAKEN", "EXTENDED_ARG", "PRECALL", "END_FOR", "POP_ITER"}
_SILENT |= {"MAKE_CELL", "COPY_FREE_VARS"}
_FIXED = {
    "PUSH_NULL": [_NULL],
    "POP_TOP": [_POP],
    "RETURN_VALUE": [_RETURN],
    "RETURN_GENERATOR": [_NONE],
    "YIELD_VALUE": [Instruction("YIELD", takes=1)],
    "GET_ITER": [Instruction("ITER", takes=1)],
    "UNARY_NOT": [_NOT],
    "TO_BOOL": [_NOT, _NOT],
    "UNARY_NEGATIVE": [Instruction("UNARY", "-", 1)],
    "UNARY_POSITIVE": [Instruction("UNARY", "+", 1)],
    "UNARY_INVERT": [Instruction("UNARY", "~", 1)],
    "LIST_TO_TUPLE": [Instruction("AS_TUPLE", takes=1)],
    "BINARY_SUBSCR": [Instruction("BINARY", "[]", 2)],
    "BINARY_SLICE": [Instruction("SLICE", takes=2), Instruction("BINARY", "[]", 2)],
    "FORMAT_SIMPLE": [Instruction("FORMAT", 0, 1)],
    "FORMAT_WITH_SPEC": [Instruction("FORMAT", 0, 2)],
}
_BUILT = {"BUILD_TUPLE", "BUILD_LIST", "BUILD_SET", "BUILD_SLICE", "BUILD_STRING"}
_ADDED = {
    "LIST_APPEND": ("ADD", 1),
    "SET_ADD": ("ADD", 1),
    "MAP_ADD": ("ADD", 2),
    "LIST_EXTEND": ("EXTEND", 1),
    "SET_UPDATE": ("EXTEND", 1),
    "DICT_UPDATE": ("EXTEND", 1),
    "DICT_MERGE": ("EXTEND", 1),
}
_CLEANUP = ("SWAP", "POP_TOP", "STORE_FAST", "CALL_INTRINSIC_1", "EXTENDED_ARG", "NOP")


def read(code: CodeType, dialect: Dialect) -> list[Instruction]:
    """The instructions of `code`, without those of the code inside it."""
    bytecode = dis.Bytecode(code)
    raws = list(bytecode)
    for start in {entry.target for entry in vars(bytecode)["exception_entries"]}:
        handler = (raw.opname for raw in raws if raw.offset >= start)
        if next((name for name in handler if not name.startswith(_CLEANUP)), "") != "RERAISE":
            raise Unreadable
    targets = {raw.argval for raw in raws if raw.opcode in dis.hasjrel}
    translation = _Translation(code, dialect)
    done, positions, previous = translation.done, {}, ""
    for raw in raws:
        if raw.offset in targets:
            translation.block = positions[raw.offset] = len(done)
        if raw.opname not in _SILENT and not (previous == "END_FOR" and dialect.pop_after_loop):
            done += translation.translate(raw)
        previous = raw.opname
    return [
        each if each.target is None else each._replace(target=positions[each.target])
        for each in done
    ]


class _Translation:
    def __init__(self, code: CodeType, dialect: Dialect) -> None:
        self.code = code
        self.dialect = dialect
        self.done: list[Instruction] = []
        self.block = 0
        """Where the latest jump target lies in `done`. Nothing is fused across it."""
        self.first_free = len({*code.co_varnames, *code.co_cellvars})

    def translate(self, raw: dis.Instruction) -> list[Instruction]:
        name, number = raw.opname, raw.arg or 0
        if name == "CALL_INTRINSIC_1":
            name = raw.argrepr.removeprefix("INTRINSIC_")
        if name in _FIXED:
            return _FIXED[name]
        if name in _BUILT:
            return [Instruction(name.removeprefix("BUILD_"), takes=number)]
        if name in _ADDED:
            op, takes = _ADDED[name]
            return [Instruction(op, (name, number), takes, 0)]
        if raw.opcode in dis.hasjrel:
            return self._jump(name, raw.argval)
        if raw.opcode in dis.haslocal or raw.opcode in dis.hasfree:
            return self._variables(name, number, raw.argval)
        if name.startswith("CALL") or "FUNCTION" in name:
            return [self._call_or_function(name, number)]
        return self._operation(name, number, raw)

    def _operation(self, name: str, number: int, raw: dis.Instruction) -> list[Instruction]:
        value = raw.argval
        match name:
            case "LOAD_CONST" | "LOAD_SMALL_INT":
                return [Instruction("CONST", value)]
            case "LOAD_COMMON_CONSTANT":
                value = self.dialect.common_constants[number]
                return [Instruction("BUILTIN" if callable(value) else "CONST", value)]
            case "RETURN_CONST":
                return [Instruction("CONST", self.code.co_consts[number]), _RETURN]
            case "KW_NAMES":
                return [Instruction("KEYWORDS", self.code.co_consts[number])]
            case "LOAD_GLOBAL":
                load = [Instruction("LOAD", ("global", value))]
                null = [_NULL] if number & 1 else []
                return null + load if self.dialect.null_first else load + null
            case "LOAD_ATTR" | "LOAD_METHOD":
                method = name == "LOAD_METHOD" or bool(number & self.dialect.method_bit)
                attribute = Instruction("ATTRIBUTE", value, 1)
                return [attribute, _NULL] if method else [attribute]
            case "LOAD_SUPER_ATTR":
                attribute = Instruction("SUPER", (value, number & 2), 3)
                return [attribute, _NULL] if number & 1 else [attribute]
            case "BINARY_OP":
                return [Instruction("BINARY", raw.argrepr, 2)]
            case "COMPARE_OP":
                to_bool = [_NOT, _NOT] if number & self.dialect.bool_bit else []
                return [self._compare(value), *to_bool]
            case "IS_OP":
                return [self._compare("is not" if number else "is")]
            case "CONTAINS_OP":
                return [self._compare("not in" if number else "in")]
            case "BUILD_MAP":
                return [Instruction("DICT", None, 2 * number)]
            case "BUILD_CONST_KEY_MAP":
                return [Instruction("DICT", self._retract("CONST").arg, number)]
            case "FORMAT_VALUE":
                return [Instruction("FORMAT", number & 3, 2 if number & 4 else 1)]
            case "CONVERT_VALUE":
                return [Instruction("CONVERT", number, 1)]
            case "COPY":
                return [Instruction("COPY", number)]
            case "SWAP":
                return [Instruction("SWAP", number, gives=0)]
            case "UNPACK_SEQUENCE":
                return [Instruction("UNPACK", None, 1, number)]
            case "UNPACK_EX":
                after, before = divmod(number, 256)
                return [Instruction("UNPACK", before, 1, before + 1 + after)]
        return [Instruction("UNKNOWN")]

    def _variables(self, name: str, number: int, value: Any) -> list[Instruction]:
        """A variable is known by its name, and by whether it is this code's own."""
        verbs = [word for word in name.split("_") if word in ("LOAD", "STORE")]
        if name == "LOAD_FAST_AND_CLEAR":
            verbs = ["SAVE"]
        if not verbs:
            return [Instruction("UNKNOWN")]
        slots = zip(divmod(number, 16), value, strict=True) if verbs[1:] else [(number, value)]
        return [
            Instruction(
                verb,
                ("local" if slot < self.first_free else "free", variable),
                takes=verb == "STORE",
                gives=verb != "STORE",
            )
            for verb, (slot, variable) in zip(verbs, slots, strict=True)
        ]

    def _jump(self, name: str, target: int) -> list[Instruction]:
        if name == "FOR_ITER":
            return [Instruction("FOR", None, 1, 2, target)]
        if name.startswith(("JUMP_FORWARD", "JUMP_BACKWARD")) or self._skip_shortcut(name):
            return [Instruction("JUMP", None, 0, 0, target)]
        test = Instruction("TEST", "_TRUE" in name, 1, 0, target)
        if name.endswith("_OR_POP"):
            return [_COPY, test, _POP]
        if name.endswith("_NONE"):
            return [_NONE, _IS._replace(arg="is" if "_NOT_" in name else "is not"), test]
        return [test if name.startswith("POP_JUMP") else Instruction("UNKNOWN")]

    def _skip_shortcut(self, name: str) -> bool:
        """`any(generator)` and its like compile to a loop for the builtin, then the plain call."""
        if name != "POP_JUMP_IF_FALSE" or not self._ends_with("COPY", "BUILTIN", "COMPARE"):
            return False
        del self.done[-3:]
        return True

    def _compare(self, symbol: str) -> Instruction:
        """A comparison; or a `LINK`, which keeps its right side for the next in a chain."""
        if not self._ends_with("SWAP", "COPY") or (self.done[-2].arg, self.done[-1].arg) != (2, 2):
            return Instruction("COMPARE", symbol, 2)
        del self.done[-2:]
        return Instruction("LINK", symbol, 2, 2)

    def _call_or_function(self, name: str, number: int) -> Instruction:
        match name:
            case "CALL":
                names = self._retract("KEYWORDS").arg if self._ends_with("KEYWORDS") else ()
                return Instruction("CALL", names, 2 + number)
            case "CALL_KW":
                return Instruction("CALL", self._retract("CONST").arg, 2 + number)
            case "CALL_FUNCTION_EX":
                if self.dialect.null_keywords:
                    number = not (self._ends_with("NULL") and self._retract("NULL"))
                return Instruction("CALL_STARRED", None, 3 + number)
            case "MAKE_FUNCTION":
                code = self._retract("CONST").arg
                if code.co_freevars:
                    self._retract("TUPLE")
                    for variable in reversed(code.co_freevars):
                        if self._retract("LOAD").arg[1] != variable:
                            raise Unreadable
                flags = number
            case "SET_FUNCTION_ATTRIBUTE":
                code, flags = self._retract("FUNCTION").arg
                flags |= number
            case _:
                return Instruction("UNKNOWN")
        flags &= ~_CLOSURE
        return Instruction("FUNCTION", (code, flags), flags.bit_count())

    def _ends_with(self, *ops: str) -> bool:
        start = max(self.block, len(self.done) - len(ops))
        return tuple(each.op for each in self.done[start:]) == ops

    def _retract(self, op: str) -> Instruction:
        if not self._ends_with(op):
            raise Unreadable
        return self.done.pop()
