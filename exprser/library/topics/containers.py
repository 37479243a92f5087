"""The methods of list, tuple, range, dict, its views, set and frozenset."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...budget.weight import weigh
from ..costs import (
    COPY,
    EACH,
    MODEST,
    ORDER,
    SMALL,
    Arguments,
    forwards,
    key,
    length,
    moved,
)
from ..declare import Returns, Topic
from ..entry import Cost, Demand, Passes, Trait
from ..results import DICT, TUPLE, argument, holding, items
from ..shapes import ANY, BOOL, INT, NONE, Shape, item_of, join, tuple_of

_KEYS: type = type({}.keys())
_VALUES: type = type({}.values())
_ITEMS: type = type({}.items())

TOPIC = Topic({"dict_keys": _KEYS, "dict_items": _ITEMS})
function, method = TOPIC.function, TOPIC.method


def mutator(
    signature: str,
    returns: Returns,
    cost: Cost,
    example: str,
    result: Any = None,
    traits: Trait = Trait.NONE,
    passes: Passes | None = None,
) -> None:
    method(signature, returns, cost, example, result, mutates=True, traits=traits, passes=passes)


# dict


def _value(shapes: Sequence[Shape]) -> Shape:
    return argument(shapes, 0).value or ANY


def _got(shapes: Sequence[Shape]) -> Shape:
    return join(_value(shapes), shapes[2] if len(shapes) > 2 else NONE)


def _pairs(shapes: Sequence[Shape]) -> Shape:
    return Shape(_ITEMS, tuple_of(item_of(argument(shapes, 0)), _value(shapes)))


def _fromkeys(iterable: Any, value: Any = None, /) -> Demand:
    count = length(iterable)
    return Demand(weigh(iterable) + count * (1 + weigh(value)), 8)


def settle_fromkeys(arguments: Arguments) -> float | None:
    value = arguments.get("value")
    if value is None:
        return 2
    return 1 + size if value.constant and (size := weigh(value.value)) <= MODEST else None


FROMKEYS = Cost(predict=_fromkeys, settle=settle_fromkeys, gather=("iterable",))

method(
    "dict.get(self:peek, key, default:peek=, /)",
    _got,
    EACH,
    '{"a": 1}.get("b", 0)',
    0,
    traits=Trait.PICKS,
    kernel="get",
    passes=Passes.GETS,
)
method(
    "dict.keys(self:peek)",
    items(_KEYS),
    EACH,
    'list({"a": 1}.keys())',
    ["a"],
    passes=Passes.KEYS,
    kernel="keys",
)
method(
    "dict.values(self:peek)",
    lambda shapes: holding(_VALUES, _value(shapes)),
    EACH,
    'list({"a": 1}.values())',
    [1],
    passes=Passes.VALUES,
    kernel="values",
)
method(
    "dict.items(self:peek)",
    _pairs,
    Cost(growth=1.5),
    'list({"a": 1}.items())',
    [("a", 1)],
    passes=Passes.ENTRIES,
    kernel="items",
)
method("dict.copy(self:spine)", DICT, EACH, '{"a": 1}.copy()', {"a": 1}, fresh=True)
function(
    "dict.fromkeys(iterable, value:peek=, /)",
    DICT,
    FROMKEYS,
    'dict.fromkeys("ab", 0)',
    {"a": 0, "b": 0},
    fresh=True,
)
mutator(
    "dict.setdefault(self:peek, key, default:peek=, /)",
    ANY,
    EACH,
    "{}.setdefault(1, 2)",
    2,
    traits=Trait.PICKS | Trait.SETS_KEY,
    passes=Passes.SETS_DEFAULT,
)
mutator(
    "dict.update(self:peek, other=, /, **named:peek)",
    NONE,
    EACH,
    "{}.update(a=1)",
    traits=Trait.SETS_KEYS,
)
mutator(
    "dict.pop(self:peek, key, default:peek=, /)",
    ANY,
    EACH,
    "{1: 2}.pop(1)",
    2,
    traits=Trait.PICKS,
    passes=Passes.POPS,
)
mutator("dict.popitem(self:peek)", TUPLE, EACH, "{1: 2}.popitem()", (1, 2))
mutator("dict.clear(self:peek)", NONE, SMALL, "{1: 2}.clear()")

# Sequences


def _compared(found: int | None, values: Any, value: Any, /, *bounds: Any) -> int:
    return forwards(found, values, value, *bounds) * weigh(value)


_INDEX = SMALL._replace(covers=_compared)

for _kind, _literal in (("list", "[5, 6]"), ("tuple", "(5, 6)")):
    method(f"{_kind}.count(value, /)", INT, SMALL, f"{_literal}.count(6)", 1, kernel="count")
    method(
        f"{_kind}.index(value, start=, stop=, /)",
        INT,
        _INDEX,
        f"{_literal}.index(6)",
        1,
        kernel="index",
    )
method("range.count(value, /)", INT, SMALL, "range(5, 7).count(6)", 1)
method("range.index(value, /)", INT, SMALL, "range(5, 7).index(6)", 1)
method("list.copy(self:spine)", items(list), COPY, "[1].copy()", [1], fresh=True)


_MOVE = Cost(predict=moved, settle=lambda arguments: None if "index" in arguments else 1)

mutator(
    "list.append(self:peek, object:peek, /)",
    NONE,
    SMALL,
    "[].append(1)",
    traits=Trait.APPENDS,
    passes=Passes.APPENDS,
)
mutator(
    "list.extend(self:peek, iterable:spine, /)",
    NONE,
    SMALL,
    "[].extend([1])",
    traits=Trait.APPENDS,
    passes=Passes.EXTENDS,
)
mutator("list.insert(self:peek, index, object:peek, /)", NONE, _MOVE, "[2].insert(0, 1)")
mutator(
    "list.pop(self:peek, index=, /)",
    ANY,
    _MOVE,
    "[1, 2].pop()",
    2,
    traits=Trait.PICKS,
    passes=Passes.POPS,
)
mutator("list.remove(value, /)", NONE, SMALL, "[1].remove(1)")
mutator("list.reverse(self:spine)", NONE, COPY, "[1, 2].reverse()")
mutator("list.clear(self:peek)", NONE, SMALL, "[1].clear()")
method(
    "list.sort(*, key:call=, reverse:peek=)",
    NONE,
    ORDER,
    "[2, 1].sort()",
    None,
    calls=key("self"),
    mutates=True,
    passes=Passes.SORTS,
)

# Sets

for _set, _literal in ((set, "{1, 2}"), (frozenset, "frozenset({1, 2})")):
    for _signature, _operand, _members in (
        ("union(*others)", "[3]", {1, 2, 3}),
        ("intersection(*others)", "[2, 3]", {2}),
        ("difference(*others)", "[2]", {1}),
        ("symmetric_difference(other, /)", "[2, 3]", {1, 3}),
        ("copy()", "", {1, 2}),
    ):
        method(
            f"{_set.__name__}.{_signature}",
            Shape(_set),
            EACH,
            f"{_literal}.{_signature.partition('(')[0]}({_operand})",
            _set(_members),
            fresh=_set is set,
            traits=Trait.UNION if _signature.startswith("union") else Trait.NONE,
        )
    for _name, _truth in (("issubset", False), ("issuperset", True), ("isdisjoint", False)):
        # Only `issubset` walks the receiver; the others may probe a large table cheaply.
        _receiver = "" if _name == "issubset" else "self:peek, "
        _signature = f"{_set.__name__}.{_name}({_receiver}other, /)"
        method(_signature, BOOL, SMALL, f"{_literal}.{_name}([1])", _truth)
method("dict_keys.isdisjoint(other, /)", BOOL, SMALL, "{1: 2}.keys().isdisjoint([2])", True)
method("dict_items.isdisjoint(other, /)", BOOL, SMALL, "{1: 2}.items().isdisjoint([(1, 2)])", False)

mutator(
    "set.add(self:peek, element, /)", NONE, SMALL, "{1}.add(2)", traits=Trait.SETS_KEY | Trait.ADDS
)
mutator("set.discard(self:peek, element, /)", NONE, SMALL, "{1}.discard(2)", traits=Trait.SETS_KEY)
mutator("set.remove(self:peek, element, /)", NONE, SMALL, "{1}.remove(1)", traits=Trait.SETS_KEY)
# A job looks at every item to find the first.
_FIRST = EACH._replace(predict=lambda items: Demand(0, steps=4 * length(items)))

mutator(
    "set.pop(self:peek)",
    ANY,
    _FIRST,
    "{1}.pop()",
    1,
    traits=Trait.PICKS | Trait.ARBITRARY,
    passes=Passes.POPS,
)
mutator("set.clear(self:peek)", NONE, SMALL, "{1}.clear()")
mutator(
    "set.update(self:peek, *others)",
    NONE,
    SMALL,
    "{1}.update([2])",
    traits=Trait.SETS_KEYS | Trait.ADDS,
)
mutator(
    "set.difference_update(self:peek, *others)",
    NONE,
    SMALL,
    "{1}.difference_update([1])",
    traits=Trait.SETS_KEYS,
)
mutator("set.intersection_update(*others)", NONE, SMALL, "{1}.intersection_update([1])")
mutator(
    "set.symmetric_difference_update(self:peek, other, /)",
    NONE,
    SMALL,
    "{1}.symmetric_difference_update([2])",
)
