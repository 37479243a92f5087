"""Finds the stages that can take many lines as one record, because they first split it into words.

The words of lines joined by line feeds are the words of each line, in order. That stays true after
any change of the text that treats each word alone, and one long call costs less than many short.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from exprser import tree
from exprser.library.shapes import STR

from ...plan.stages import Lane, Node, Stage

_WORDWISE = ("lower", "upper", "casefold", "strip", "lstrip", "rstrip")
_ONE_FOR_ONE = ("map", "filter", "key_by", "map_values", "keys", "values")


def takes_joined_lines(stage: Stage) -> bool:
    flow = stage.flow
    while stage.shape == STR and len(flow) == 1 and isinstance(node := flow[0], Node):
        body, flow = node.function and node.function.body, node.then
        if node.op == "flat_map":
            name, text, arguments = _method(body)
            return (name, arguments) == ("split", []) and _is_wordwise(text) and _is_narrow(flow)
        if node.op != "map" or not _is_wordwise(body):
            break
    return False


def _is_narrow(flow: Sequence[Node | Lane]) -> bool:
    """Whether each word gives few records, so that those of many lines fit in memory."""
    nodes = [node for node in flow if isinstance(node, Node)]
    return all(node.op in _ONE_FOR_ONE and _is_narrow(node.then) for node in nodes)


def _is_wordwise(node: Any) -> bool:
    """Whether it is the parameter, with at most its words and its outer spaces changed."""
    match _method(node):
        case name, text, [] if name in _WORDWISE:
            return _is_wordwise(text)
        case "replace", text, [tree.Const(str(old)), tree.Const(str(new))]:
            return old.split() == [old] and len(new) <= len(old) and _is_wordwise(text)
    return type(node) is tree.Var


def _method(node: Any) -> tuple[str, Any, list[Any]]:
    """The name, receiver and arguments of a call of a method of text."""
    match node:
        case tree.Method(receiver, name, arguments, ()):
            return name, receiver, [*arguments]
        case tree.Call(name, (receiver, *arguments), ()) if name.startswith("str."):
            return name.removeprefix("str."), receiver, arguments
    return "", None, []
