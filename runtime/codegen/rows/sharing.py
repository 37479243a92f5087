"""Parses each part of a record once, however many of a loop's steps spell it out.

Jobs repeat themselves: `int(f[3])` in a filter and again in the map after it, or
`line.split(",")` once for each field. Such an expression has no effect and a record never changes,
so wherever it has surely been evaluated already, its value is used again. The first evaluation
stays in its place, and so does any error that it raises.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Collection
from typing import Any

from exprser.compile import Unit
from exprser.compile import syntax as s

_TEXT_METHODS = ("lower", "upper", "casefold", "strip", "lstrip", "rstrip")
_LIST_METHODS = ("split", "rsplit")
"""Their results are shared only where an item is taken, so that no two records hold one list."""
_SURE: dict[type, tuple[str, ...]] = {
    ast.Assign: ("value",),
    ast.Expr: ("value",),
    ast.Tuple: ("elts",),
    ast.List: ("elts",),
    ast.BinOp: ("left", "right"),
    ast.UnaryOp: ("operand",),
    ast.Call: ("func", "args"),
    ast.Attribute: ("value",),
    ast.Subscript: ("value",),
    ast.Compare: ("left",),
    ast.If: ("test",),
    ast.IfExp: ("test",),
    ast.For: ("iter",),
}
"""The fields of a node that are evaluated, in this order, whenever it is."""
_BRANCHES = ("body", "orelse", "comparators", "values")
"""The fields that follow those. Each has parts that are evaluated in order, until one is not."""


def share_parsing(unit: Unit, body: list[ast.stmt], records: Collection[str]) -> None:
    """Rewrites a loop's body, in which the variables `records` hold what steps are given."""
    nodes = [node for statement in body for node in ast.walk(statement)]
    stores = Counter(n.id for n in nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Store)
    sharer = _Sharer(unit, {name for name in records if stores[name] <= 1})
    sharer.uses.update(sharer.spelling(node) for node in nodes if isinstance(node, ast.Call))
    body[:] = sharer.rewritten(body, {})


class _Sharer:
    def __init__(self, unit: Unit, records: set[str]) -> None:
        self._unit, self._records = unit, records
        self.uses: Counter[Any] = Counter()

    def spelling(self, node: ast.AST) -> Any:
        """A value that is equal for equal parts of a record, and None for anything else."""
        match node:
            case ast.Name(name) if name in self._records:
                return name
            case ast.Subscript(whole, ast.Constant(key)):
                detail = "[]", repr(key)
            case ast.Call(ast.Name(name), [whole], []) if self._unit.globals.get(name) is int:
                detail = "int", ""
            case ast.Call(ast.Attribute(whole, name), arguments, []) if (
                name in _TEXT_METHODS + _LIST_METHODS
                and all(isinstance(argument, ast.Constant) for argument in arguments)
            ):
                detail = name, repr([*map(ast.literal_eval, arguments)])
            case _:
                return None
        return (inner := self.spelling(whole)) and (*detail, inner)

    def rewritten(self, node: Any, known: dict[Any, str], indexed: bool = False) -> Any:
        """`known` names what has surely been evaluated before `node`, and gains what it adds."""
        if isinstance(node, list):
            return [self.rewritten(part, known) for part in node]
        spelling: Any = self.spelling(node) if isinstance(node, ast.Call) else None
        shared = spelling and self.uses[spelling] > 1
        shared = shared and (indexed or spelling[0] not in _LIST_METHODS)
        if shared and spelling in known:
            return s.load(known[spelling])
        sure = next((fields for kind, fields in _SURE.items() if isinstance(node, kind)), ())
        takes_item = isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant)
        for field in sure:
            setattr(node, field, self.rewritten(getattr(node, field), known, takes_item))
        for field in _BRANCHES if sure or isinstance(node, ast.BoolOp) else ():
            if hasattr(node, field):
                setattr(node, field, self.rewritten(getattr(node, field), known.copy()))
        if not shared:
            return node
        known[spelling] = self._unit.temp()
        return ast.NamedExpr(s.store(known[spelling]), node)
