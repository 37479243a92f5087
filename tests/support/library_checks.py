"""Calls a library entry as the compiler would, and checks every promise that its record makes."""

import decimal
import re
import sys
from collections.abc import Iterator
from itertools import islice

from exprser.library import bind
from exprser.library.entry import NOTHING, Known
from exprser.library.shapes import ANY, Shape, join

SMALL = 64
"""The elements that any result may have, whatever its growth."""


class OverBudget(Exception):
    pass


class Broken(Exception):
    """Not an AssertionError, which some library functions raise themselves."""


def promise(kept, what):
    if not kept:
        raise Broken(what)


def available(entry):
    return entry.since is None or sys.version_info >= entry.since


def elements(value, walked=False):
    if isinstance(value, (str, bytes)) or (walked and isinstance(value, range)):
        return max(len(value), 1)
    if isinstance(value, int):
        return 1 + value.bit_length() // 64
    if isinstance(value, decimal.Decimal):
        return 1 + len(str(value)) // 8
    if isinstance(value, re.Match):
        return 1 + max(end - start for start, end in value.regs)
    if isinstance(value, dict):
        return 1 + sum(map(elements, [*value, *value.values()]))
    return 1 + sum(map(elements, value)) if isinstance(value, (list, tuple, set, frozenset)) else 1


def shape_of(value):
    kind = type(value)
    if kind is tuple and value:
        return Shape(tuple, parts=tuple(map(shape_of, value)))
    if kind in (list, set, frozenset, dict, bytes) and value:
        values = join(*map(shape_of, value.values())) if kind is dict else None
        return Shape(kind, join(*map(shape_of, value)), values)
    return ANY if callable(value) or isinstance(value, Iterator) else Shape(kind)


def fits(value, shape):
    if shape.type is not None and type(value) is not shape.type:
        return False
    if shape.parts is not None:
        return len(value) == len(shape.parts) and all(map(fits, value, shape.parts))
    if shape.value and not all(fits(item, shape.value) for item in value.values()):
        return False
    return not shape.item or all(fits(item, shape.item) for item in islice(value, 1000))


bare_call = eval("lambda f, args, keywords: f(*args, **keywords)", {"__builtins__": {}})


def call(entry, args, keywords, constants=True):
    """The entry's result; an iterator's is replayed. `constants` says what `settle` may see."""
    params = bind(entry, len(args), list(keywords), False)
    promise(params is not None, "signature")
    cost = entry.cost
    bound = list(zip(params, [*args, *keywords.values()]))
    known = {
        param.name: Known(shape_of(value), True, value)
        if constants and not callable(value)
        else Known()
        for param, value in bound
    }
    growth = cost.settle(known) if cost.settle else None
    safe = len(args) == 1 and not keywords and type(args[0]) in cost.safe
    run, demand = entry.run, NOTHING
    if growth is not None or safe:
        run = entry.original if entry.direct else run
    elif cost.predict:
        demand = cost.predict(*args, **keywords)
        if demand.elements * demand.width > 4 << 20 or demand.steps > 1_000_000:
            raise OverBudget
    size = sum(elements(value, walked=True) for _, value in bound if not callable(value))
    result = seen = bare_call(run, args, keywords)

    promise(not callable(result), "no function is a value")
    promise(not entry.lazy or isinstance(result, Iterator), "lazy")
    shape = entry.returns([shape_of(value) for value in args])
    if entry.lazy:
        if entry.name == "itertools.groupby":
            result = ((key, iter(list(group))) for key, group in result)
        seen = list(islice(result, 20 if cost.endless else None))
        result = iter(seen)
    promise(fits(seen, shape), shape)
    if entry.fresh and isinstance(result, (list, set, dict)):
        promise(not any(result is value for _, value in bound), "fresh")
    opaque = any(callable(value) or isinstance(value, Iterator) for _, value in bound)
    if not opaque and not cost.endless:
        limit = max((cost.growth if growth is None else growth) * size, demand.elements) + SMALL
        promise(elements(seen) <= limit, f"{elements(seen)} elements, over {limit}")
    return result
