"""Alias analysis: which objects each term's value may be.

An object stands for every container or iterator that one term makes, or for one level of a value
from outside: an argument, a constant or a host function's result. The function is visited again
and again, until the graph of objects stops growing. Scalars, keys and set elements cannot be
changed, and have no objects.

The answers err towards "may", which costs a copy or a check and never refuses a function.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, cast

from .. import tree as t
from ..library.entry import Feed, Reads, Trait, Use
from ..validate.calls import Fit
from ..values import SCALARS, levels, records
from .ir import (
    Invocation,
    LibraryCall,
    Read,
    Term,
    Variable,
    callback_sources,
    helper_arguments,
    is_lazy,
    rules_of,
)
from .objects import NOTHING, Key, Object, ObjectGraph, Objects
from .types import NUMBERS, Types

_IN_PLACE = frozenset("+-*|&^")
"""The augmented assignments that change some container."""


class Aliases:
    def __init__(self) -> None:
        self.changes: set[Term] = set()
        """The augmented assignments that may change a container rather than make a new value."""
        self.copies: dict[Term, bool] = {}
        """The parameters and host calls whose values must be copied; True for a deep copy."""
        self.unsettled: set[Term] = set()
        """The terms whose values, or anything in them, may be changed during the call."""
        self.lazy: set[Term] = set()
        """The terms whose values may be, or hold, an iterator that this call made."""
        self.constant: set[Term] = set()
        """The terms whose values may be a mutable part of a constant."""
        self.accumulator: set[Term] = set()
        """In a fold, the terms whose values may be part of the accumulator that it was given."""
        self.chains: set[Term] = set()
        """The terms that may wrap an iterator made by an earlier evaluation of the same term."""
        self.constant_ids: set[int] = set()
        """The ids of the constants' containers, if one of those may be changed."""
        self.constant_classes: set[type] = set()
        self.leaks_constant = False
        self.stores_iterator = False
        """An iterator may outlive its expression by being put in a container or given to a host."""


def find_aliases(root: Invocation, types: Types, *, fold: bool = False) -> Aliases:
    """With `fold`, the function may change its first argument, which is its previous result."""
    return _Solver(types).solve(root, fold)


class _Solver(ObjectGraph):
    """The method `_name` gives the objects of a term of the kind `Name`."""

    def __init__(self, types: Types) -> None:
        super().__init__()
        self.types, self.aliases = types, Aliases()
        self.values: dict[Term, Objects] = {}
        self.variables: dict[Variable, Objects] = {}
        """What any definition of a variable gave in the last round."""
        self.outside: dict[Term, tuple[Object, Object]] = {}
        """For each parameter and host call: its value, and everything inside that."""
        self.iterators: dict[Object, Term] = {}
        self.captured: dict[int, tuple[Any, Objects]] = {}
        self.constants: set[Object] = set()
        self.changed: set[Object] = set()
        self.stored: set[Object] = set()
        self.leaked: set[Object] = set()

    def solve(self, root: Invocation, fold: bool) -> Aliases:
        params = root.kids[:-1]
        while self.grew:
            self.grew = False
            for param in params:
                self.assign(param, self.from_outside(param))
            result = self.objects(root)
            if fold:
                self.assign(params[0], result)
            for variable, before in self.variables.items():
                after = self.union(self.values.get(each, NOTHING) for each in variable.definitions)
                self.variables[variable] = after
                self.grew |= after != before
        self.leaked |= result
        return self.summary(params[0] if fold else None)

    def summary(self, accumulator: Term | None) -> Aliases:
        aliases, iterators = self.aliases, set(self.iterators)
        for term, (top, inside) in self.outside.items():
            if term is not accumulator and not self.changed.isdisjoint((top, inside)):
                aliases.copies[term] = inside in self.changed
        owned = self.within(self.values[accumulator]) if accumulator else NOTHING
        for found, objects in (
            (aliases.unsettled, self.holders(self.changed)),
            (aliases.lazy, self.holders(iterators)),
            (aliases.constant, self.constants),
            (aliases.accumulator, owned),
        ):
            if objects:
                found.update(x for x, value in self.values.items() if not objects.isdisjoint(value))
        for iterator, term in self.iterators.items():
            if iterator in self.closure(iterator.wraps, lambda each: each.wraps):
                aliases.chains.add(term)
        if not self.constants.isdisjoint(self.changed):
            for value, _ in self.captured.values():
                parts = (x for level in levels(value) for x in level if type(x) not in SCALARS)
                aliases.constant_ids.update(id(x) for x in parts if is_mutable(cast(type, type(x))))
        aliases.leaks_constant = not self.constants.isdisjoint(self.within(self.leaked))
        aliases.stores_iterator = not iterators.isdisjoint(self.within(self.stored))
        return aliases

    def key(self, term: Term, *classes: type) -> Key:
        value = self.types.value(term)
        return value if type(value) in classes and (type(value) is str or value >= 0) else None

    def iterator(self, term: Term, holds: Iterable[Object], sources: Objects) -> Objects:
        made = self.make(term, holds)
        self.iterators[made] = term
        self.add(made.wraps, sources)
        return frozenset({made})

    def from_outside(self, term: Term) -> Objects:
        inside = self.make((term, "inside"))
        self.put(inside, [inside])
        self.outside[term] = self.make(term, [inside]), inside
        return frozenset({self.outside[term][0]})

    def store(self, containers: Objects, values: Objects, key: Key = None) -> None:
        self.changed |= containers
        self.stored |= values
        for container in containers:
            self.put(container, values, key)

    # Terms

    def objects(self, term: Term) -> Objects:
        if rule := _RULES.get(type(term.node)):
            return self.note(term, rule(self, term))
        self.each(term.kids)
        return self.note(term, NOTHING)

    def note(self, term: Term, objects: Objects) -> Objects:
        self.values[term] = NOTHING if self.types.of(term) in SCALARS else objects
        return self.values[term]

    def each(self, terms: Iterable[Term]) -> list[Objects]:
        return [self.objects(term) for term in terms]

    def assign(self, target: Term, objects: Objects) -> None:
        kind = type(target.node)
        if kind is t.Index:
            self.store(self.each(target.kids)[0], objects, self.key(target.kids[1], str))
        elif kind is t.Var:
            before = self.values.get(target)
            after = self.note(target, self.union([before or (), objects]))
            self.grew |= before is not None and after != before
        elif kind is t.Star:
            self.assign(target.kids[0], self.new(target, objects))
        else:
            starred = t.Star in map(type, target.node.targets)
            for at, kid in enumerate(target.kids):
                self.assign(kid, self.items(objects, None if starred else at))

    def _captured(self, term: Term) -> Objects:
        value = term.node.value
        if id(value) not in self.captured:
            below = NOTHING
            for level, items in reversed([*enumerate(levels(value))]):
                classes = set(map(type, items))
                self.aliases.constant_classes |= classes
                mutable = any(map(is_mutable, classes))
                if mutable or below:
                    below = frozenset({self.make((id(value), level), below)})
                    self.constants.update(below if mutable else ())
            self.captured[id(value)] = value, below
        return self.captured[id(value)][1]

    def _var(self, term: Read) -> Objects:
        if term.reaching:
            return self.union(map(self.values.__getitem__, term.reaching))
        return self.variables.setdefault(term.variable, NOTHING)

    def _let(self, term: Term) -> Objects:
        value = self.objects(term.kids[0])
        for target in term.kids[1:]:
            self.assign(target, value)
        return value

    def _if(self, term: Term) -> Objects:
        return self.union(self.each(term.kids)[1:])

    def _logic(self, term: Term) -> Objects:
        return self.union(self.each(term.kids))

    _attempt = _logic

    def _index(self, term: Term) -> Objects:
        return self.items(self.each(term.kids)[0], self.key(term.kids[1], str, int))

    def _field(self, term: Term) -> Objects:
        return self.items(self.each(term.kids)[0])

    _star = _field

    def _slice(self, term: Term) -> Objects:
        return self.new(term, self._field(term))

    _unary = _slice

    def _binary(self, term: Term) -> Objects:
        operands = self.union(self.each(term.kids[:2]))
        return self.new(term, self.items(operands))

    def _update(self, term: Term) -> Objects:
        result, (old, added), op = self._binary(term), term.kids[:2], term.node.op
        by_number = self.types.of(added) in NUMBERS and op != "*"
        if op in _IN_PLACE and self.types.of(old) not in (*SCALARS, tuple) and not by_number:
            self.aliases.changes.add(term)
            self.store(self.values[old], self.items(self.values[added]))
            result |= self.values[old]
        if len(term.kids) > 2:
            self.assign(term.kids[2], result)
        else:
            self.store(self.values[old.kids[0]], result, self.key(old.kids[1], str))
        return result

    def _build(self, term: Term) -> Objects:
        return self.new(term, self.union(self.each(term.kids)))

    def _display(self, term: Term) -> Objects:
        if term.node.kind != "tuple" or t.Star in map(type, term.node.items):
            return self._build(term)
        for at, objects in enumerate(self.each(term.kids)):
            self.put(self.make(term), objects, at)
        return self.new(term, ())

    def _dict(self, term: Term) -> Objects:
        for pair in term.kids:
            key = None if pair.node.key is None else self.key(pair.kids[0], str)
            self.put(self.make(term), self.objects(pair), key)
        return self.new(term, ())

    def _pair(self, term: Term) -> Objects:
        *key, value = self.each(term.kids)
        if not key:
            return self.items(value)
        return value | (self.within(key[0]) & self.iterators.keys())

    def _loop(self, term: Term) -> Objects:
        source, target, *rest = term.kids
        self.assign(target, self.items(self.objects(source)))
        self.each(rest)
        return self.values[source]

    _fold = _loop

    def _comprehension(self, term: Term) -> Objects:
        *sources, element = self.each(term.kids)
        if term.node.kind == "generator":
            return self.iterator(term, element, self.union(sources))
        return self.new(term, element)

    def _handler(self, term: Term) -> Objects:
        for message in term.kids[:-1]:
            self.assign(message, NOTHING)
        return self.objects(term.kids[-1])

    def _apply(self, term: Term) -> Objects:
        *given, callee = term.kids
        any_argument, arguments = self.union(self.each(given)), helper_arguments(term)
        for at, param in enumerate(callee.kids[:-1]):
            self.assign(param, self.values[arguments[at]] if arguments else any_argument)
        return self.objects(callee)

    def _function(self, term: Invocation) -> Objects:
        self.objects(term.kids[-1])
        results = self.union(map(self.values.__getitem__, term.results))
        if not term.variables.generator:
            return results
        given = self.union(map(self.values.__getitem__, term.kids[:-1]))
        return self.iterator(term, results, given)

    def _host(self, term: Term) -> Objects:
        given = self.union(self.each(term.kids))
        self.leaked |= given
        self.stored |= given
        return self.from_outside(term)

    def _call(self, term: LibraryCall) -> Objects:
        self.each(kid for kid in term.kids if type(kid.node) is not t.Lambda)
        return self.union([self.entry(term, fit) for fit in self.types.fits(term) or term.fits[:1]])

    _method = _call

    def entry(self, call: LibraryCall, fit: Fit) -> Objects:
        """The objects that one entry may give, according to its record."""
        entry, params = fit
        picks = Trait.PICKS in entry.traits and not call.starred
        given = [self.values.get(kid, NOTHING) for kid in call.kids]
        taken, is_scalar = [], self.types.of(call) in SCALARS
        for at, (kid, param) in enumerate(zip(call.kids, params, strict=True)):
            if type(kid.node) is t.Lambda:
                taken.append(self.callback(call, at, fit))
            elif (is_scalar or Trait.DETACHES in entry.traits) and not (entry.mutates and at):
                taken.append(NOTHING)
            elif picks and at:
                taken.append(given[at] if param.reads is Reads.PEEK else NOTHING)
            elif param.reads is Reads.SPINE or (at == 0 and (picks or entry.mutates)):
                taken.append(self.items(given[at]))
            elif param.reads is Reads.PEEK:
                # `**named` arrives as one dict, and a method may give its receiver's items.
                is_stored = entry.mutates and not param.variadic
                taken.append(given[at] | (NOTHING if is_stored else self.items(given[at])))
            elif entry.mutates or not (entry.fresh or entry.lazy or entry.owner or len(given) == 1):
                taken.append(self.within(given[at]))
            else:
                taken.append(self.within(self.items(given[at])))
        if entry.mutates:
            self.store(given[0], self.union(taken[1:]))
        parts = self.union(taken)
        if picks or is_scalar:
            return parts
        # The entry may wrap what it took in new containers, as `zip` does in tuples.
        inner = self.make((call, "inside"), parts)
        self.put(inner, [inner])
        parts |= {inner}
        if Trait.NESTS in entry.traits:
            self.iterators[inner] = call
        if Trait.FILLS in entry.traits:
            self.changed |= self.new(call, parts)
        if is_lazy(entry):
            return self.iterator(call, parts, self.within(self.union(given)))
        return self.new(call, parts) | (NOTHING if entry.fresh else parts)

    def callback(self, call: LibraryCall, at: int, fit: Fit) -> Objects:
        """Visits a Lambda, and gives what of its results may get into the call's result."""
        *params, body = call.kids[at].kids
        callback, sources = fit[1][at].callback, callback_sources(call, fit[1], at)
        assert callback
        if callback.feed is Feed.ITEMS and not call.starred and len(sources) == len(params):
            given = [self.items(self.values[source]) for source in sources]
        else:
            others = self.union(self.values.get(kid, NOTHING) for kid in call.kids)
            given = [self.within(others)] * len(params)
            if callback.feed is Feed.FOLD and not call.starred:
                items = self.items(self.values[sources[0]])
                starts = [
                    self.values[kid] for kid in call.kids[2:] if type(kid.node) is not t.Lambda
                ]
                earlier = self.values.get(body, NOTHING)
                given = [self.union([*starts, earlier, NOTHING if starts else items]), items]
        for param, objects in zip(params, given, strict=True):
            self.assign(param, objects)
        before, results = self.values.get(body), self.objects(body)
        self.grew |= results != before
        return NOTHING if callback.use is Use.TEST else results


_RULES: dict[type, Callable[[_Solver, Any], Objects]] = rules_of(_Solver)


@lru_cache(256)
def is_mutable(cls: Any) -> bool:
    is_dataclass = not issubclass(cls, tuple) and records.class_fields(cls) is not None
    return is_dataclass or issubclass(cls, (list, set, dict, deque))
