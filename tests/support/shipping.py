"""Comparing a shipped function with the original under CPython."""

import copy
from collections.abc import Iterator

import pytest

import exprser


def effects(function, args):
    """What a call gives, as a repr or the type of its error, and its arguments afterwards."""
    given = copy.deepcopy(args)
    try:
        result = repr(settled(function(*given)))
    except Exception as error:
        # Which of the two an unbound variable raises depends on Python's version.
        result = NameError if isinstance(error, NameError) else type(error)
    return result, repr(settled(given))


def outcome(function, *args):
    return effects(function, args)[0]


def settled(value):
    """`value`, with iterators run out, sets in a fixed order, and no int too long to print."""
    if isinstance(value, Iterator):
        return "iterator", [settled(item) for item in value]
    if type(value) in (set, frozenset):
        return type(value).__name__, sorted(repr(settled(item)) for item in value)
    if isinstance(value, dict):
        return type(value).__name__, [*map(settled, value.items())]
    if type(value) in (list, tuple):
        return type(value)(map(settled, value))
    return ("int", hex(value)) if type(value) is int and value.bit_length() > 4096 else value


def ship(function, policy=None, **options):
    """`function`, once it has been loaded under `policy`."""
    return exprser.deserialize(exprser.serialize(function, **options), policy=policy)


def code_of(action, *arguments, **options):
    """The code of the error that `action` must raise."""
    with pytest.raises(exprser.ExprserError) as caught:
        action(*arguments, **options)
    return caught.value.code


def agrees(function, *inputs):
    """Asserts that `function` ships and gives CPython's answer to each of its single arguments."""
    return agrees_on(function, *[(value,) for value in inputs])


def agrees_on(function, *calls):
    payload = exprser.serialize(function)
    shipped = exprser.deserialize(payload)
    assert calls
    for args in calls:
        assert outcome(shipped, *args) == outcome(function, *args), args
    return payload


def refusal(function, **options):
    with pytest.raises(exprser.CaptureError) as caught:
        exprser.serialize(function, **options)
    assert caught.value.hint
    return caught.value


def underlined(error):
    span = error.span
    return span.text[span.column - 1 :][: span.width]
