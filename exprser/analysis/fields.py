"""Which named fields of its argument a function reads.

`always` errs towards too few and `whole` towards True, so a reader may demand the first and,
unless `whole`, leave out every field that is not named.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .. import tree
from ..tree import Function, Node
from . import changes_argument


class Fields(NamedTuple):
    always: tuple[str, ...] = ()
    """Subscripted by every call that returns."""
    sometimes: tuple[str, ...] = ()
    """Subscripted on some paths only, fetched with `get`, or tested with `in`."""
    whole: bool = True
    """The argument is also used in some other way, so any field may matter."""


def combined(*parts: Fields) -> Fields:
    """What is read when every one of `parts` is."""
    always = dict.fromkeys(name for part in parts for name in part.always)
    sometimes = dict.fromkeys(n for part in parts for n in part.sometimes if n not in always)
    return Fields(tuple(always), tuple(sometimes), any(part.whole for part in parts))


def read_by(function: Function, param: int = 0) -> Fields:
    """The fields that `function`, or a helper that it calls, reads of parameter `param`."""
    return _read_by(function, param, {})


def names_in(*roots: Function) -> tuple[str, ...]:
    """Every field name that these functions and their helpers look up, in any value."""
    nodes = (node for function in tree.functions(*roots) for node in tree.walk(function.body))
    return tuple(dict.fromkeys(found[1] for node in nodes if (found := _lookup(node))))


def _read_by(function: Function, param: int, seen: dict[tuple[int, int], Fields]) -> Fields:
    if (id(function), param) in seen:
        return seen[id(function), param]

    def is_record(node: Node) -> bool:
        return type(node) is tree.Var and node.slot == param

    nodes = list(tree.walk(function.body))
    changed = any(is_record(part) for node in nodes for part in _assigned(node))
    # After a change, a field that is looked up may be one that the function has set itself.
    changed = changed or changes_argument(function, param)
    # A generator's body may never run.
    deferred = any(type(node) is tree.Yield for node in nodes)
    parts: list[Fields] = []
    uses = 0
    pending: list[tuple[Node, bool]] = [(function.body, not changed and not deferred)]
    while pending:
        node, certain = pending.pop()
        uses += is_record(node)
        found: list[Fields] = []
        if (lookup := _lookup(node)) and is_record(lookup[0]):
            names = (lookup[1],)
            found = [
                Fields(names, (), False) if type(node) is tree.Index else Fields((), names, False)
            ]
        elif type(node) is tree.Apply and not any(type(arg) is tree.Star for arg in node.args):
            passed = [at for at, arg in enumerate(node.args) if is_record(arg)]
            found = [_read_by(node.function, at, seen) for at in passed]
        parts += found if certain else [Fields((), f.always + f.sometimes, f.whole) for f in found]
        sure = _evaluated(node) if certain else 0
        pending += reversed([(child, at < sure) for at, child in enumerate(tree.children(node))])
    result = seen[id(function), param] = combined(*parts, Fields(whole=uses > len(parts)))
    return result


def _lookup(node: Node) -> tuple[Node, str] | None:
    """The container and the name, if `node` is `c["name"]`, `c.get("name")` or `"name" in c`."""
    container: Node
    key: Node
    if type(node) is tree.Index:
        container, key = node
    elif type(node) is tree.Method and node.name == "get" and node.args:
        container, key = node.receiver, node.args[0]
    elif type(node) is tree.Compare and node.ops in (("in",), ("not in",)):
        key, container = node.operands
    else:
        return None
    if isinstance(key, tree.Const | tree.Captured) and type(key.value) is str:
        return container, key.value
    return None


def _assigned(node: Node) -> Iterator[Node]:
    targets: Sequence[Node] = ()
    if type(node) is tree.Let:
        targets = node.targets
    elif isinstance(node, tree.Update | tree.Fold):
        targets = (node.target,)
    elif type(node) is tree.Handler and node.message:
        targets = (node.message,)
    for target in targets:
        yield from tree.walk(target)


def _evaluated(node: Node) -> int:
    """How many of `node`'s first children are evaluated whenever it is, with no error caught."""
    if isinstance(node, tree.Lambda | tree.Try):
        return 0
    if isinstance(node, tree.Logic | tree.If | tree.When | tree.Fold | tree.Loop):
        return 1
    if type(node) is tree.Comprehension:
        return 1
    if type(node) is tree.Compare:
        return 2
    if type(node) is tree.Block:
        for at, effect in enumerate(node.effects):
            if any(type(part) is tree.Return for part in tree.walk(effect)):
                return at + 1
    return len([*tree.children(node)])
