"""No observable mutation: a helper may change only a container that nothing else can see.

A *place* is a variable and a level: `(d, 0)` is `d`, and `(d, 1)` is any `d[k]`. The statements
are followed in order, keeping for each variable how many of its levels are still its alone. A
place *escapes* when it is stored, yielded or passed to code that may keep it, and is *borrowed*
by a view or iterator for as long as that lives. Only a place that is neither may be changed.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

from .. import tree as t
from ..library.entry import Entry, Param, Reads
from .calls import arguments, fits, mutates
from .freshness import ALL, assignments, fresh_levels, fresh_variables, item_levels, unshared_levels
from .invalid import Invalid

MAX_OWNED = 64
"""Containers that one function changes. The work of checking grows with their number."""

Place: TypeAlias = tuple[int, int]
"""The slot `~n` stands for whatever variable `n` will hold: a generator reads it when it runs."""
State: TypeAlias = dict[int, int]
"""The levels that each variable has to itself. One that is absent has them all."""

_VIEWS = ("keys", "values", "items", "tee")
_LOOKUPS = ("get", "setdefault")
_STORES = ("append", "insert", "setdefault")
_ATOMS = (type(None), bool, int, float, str, bytes)


def owned(function: t.Function) -> frozenset[int]:
    """The variables that are changed in place, as they may be while they hold a new container."""
    if type(function.body) is not t.Block:
        return frozenset()
    changed: set[int] = set()
    updated, computed = set(), set()
    for node in t.walk(function.body):
        targets: list[t.Node] = []
        if type(node) is t.Update:
            if type(node.target) is t.Var:
                updated.add(node.target.slot)
            else:
                targets = [node.target]
        elif type(node) is t.Let or type(node) is t.Fold:
            for target, value in assignments(node):
                if type(target) is t.Index:
                    targets.append(target)
                elif type(target) is t.Var and value is not None and type(value) is not t.Const:
                    computed.add(target.slot)
        elif (type(node) is t.Call or type(node) is t.Method) and _mutates(node):
            targets = arguments(node)[:1]
        if targets:
            changed.update([place[0] for place in map(_path, targets) if place])
    if computed.isdisjoint(changed | updated):
        return frozenset()
    always, at_times = fresh_variables(function)
    # Where the variable may hold a number, `+=` alone is no sign of a change in place.
    return frozenset(changed & at_times | updated & always)


def check_ownership(function: t.Function) -> None:
    slots = owned(function)
    if len(slots) > MAX_OWNED:
        message = f"a helper changes more than {MAX_OWNED} containers"
        raise Invalid("too-many-nodes", message, "split it", node=function.body)
    body = function.body
    _Flow(function, slots).effects(body.effects if isinstance(body, t.Block) else (body,))


def _mutates(call: t.Call | t.Method) -> bool:
    return mutates(fits(call))


def _pops_temporary(call: t.Call | t.Method) -> bool:
    """Whether this is like `path.split("/").pop()`, whose list nobody can see again."""
    match call:
        case t.Method(t.Call() | t.Method() as receiver, "pop"):
            return fresh_levels(receiver) > 0
    return False


def _path(node: t.Node) -> Place | None:
    """The place that `node` spells, as in `d`, `d[k]` and `d.setdefault(k, [])`."""
    match node:
        case t.Var(slot):
            return slot, 0
        case t.Index(inner) | t.Method(inner, "setdefault"):
            place = _path(inner)
            return place and (place[0], place[1] + 1)
    return None


def _merged(*states: State) -> State:
    return {slot: min(s.get(slot, ALL) for s in states) for state in states for slot in state}


def _is_lazy(entry: Entry) -> bool:
    return entry.lazy or entry.name.rpartition(".")[2] in _VIEWS


def _gives_atom(entry: Entry) -> bool:
    return not entry.mutates and entry.returns(()).type in _ATOMS


def _keeps(entry: Entry, param: Param, at: int, positional: int) -> bool:
    """Whether a call may keep, or give back, the argument itself rather than its items."""
    if at == 0 and (entry.owner or entry.mutates or entry.name in ("next", "sum")):
        return False
    if param.reads is Reads.PEEK or at >= positional:
        return True
    # As `max(a, b)` and `sum(xs, start)` do.
    return param.reads is Reads.DEEP and positional > 1 and not (entry.fresh or entry.mutates)


class _Flow:
    def __init__(self, function: t.Function, slots: frozenset[int]) -> None:
        self.function = function
        self.slots = slots
        self.state: State = {slot: 0 for slot in slots if slot < function.arity}
        self.borrowed: list[Place] = []
        self.deferred: list[set[int]] = []
        """For each lambda or generator around this node, the variables that it reads."""
        self.lowest: list[State] = []
        """For each try around this node, the worst state so far: a handler starts from it."""
        self.jumps: list[dict[str, State]] = []
        self.heads: dict[int, State] = {}
        """The state at the top of each loop. Keeping it lets inner loops settle only once."""

    def set(self, slot: int, levels: int) -> None:
        self.state[slot] = levels
        for lowest in self.lowest:
            lowest[slot] = min(levels, lowest.get(slot, ALL))

    def escape(self, places: Iterable[Place], below: int = 0) -> None:
        for slot, level in places:
            if (slot >= 0 or not below) and level + below < self.state.get(slot, ALL):
                self.set(slot, level + below)

    def change(self, container: t.Node, node: t.Node, alongside: Iterable[Place] = ()) -> Place:
        """Refuses `node` unless it may change `container`, and gives the place that is."""
        place = _path(container)
        name = f"`{self.function.variables[place[0]]}`" if place else "a value"
        if place is None or place[0] not in self.slots or self.deferred:
            raise Invalid(
                "mutation",
                f"this changes {name}, which is not a container that a helper has made for itself"
                if not self.deferred
                else f"this changes {name} from inside a lambda or a generator expression",
                "build a new value; or, in an @exprser.helper, assign a copy such as list(xs) "
                "to a variable of its own and change that",
                node=node,
            )
        slot, level = place
        if {place, (~slot, 0)} & {*self.borrowed, *alongside}:
            hint = "loop over a copy, such as list(...) of it"
            raise Invalid("mutation", f"this changes {name} while it is iterated", hint, node=node)
        if level >= self.state.get(slot, ALL) or ~slot in self.state:
            raise Invalid(
                "mutation",
                f"this changes {'an item of ' * bool(level)}{name}, which may have an alias by now",
                "store only new containers in it, and change them before anything else reads them"
                if level
                else "store or pass on a copy, or assign it a new container first",
                node=node,
            )
        return place

    def reach(self, node: Any) -> list[Place]:
        """Follows an expression, and gives the places that its value may be or may borrow."""
        if type(node) is t.Const or (type(node) is t.Var and node.slot not in self.slots):
            return []
        match node:
            case t.Var(slot):
                for reads in self.deferred:
                    reads.add(slot)
                return [(slot, 0)]
            case t.Index(value, key):
                places = self.reach(value)
                self.reach(key)
                return [(slot, level + 1) for slot, level in places if slot >= 0]
            case t.If(test, then, otherwise):
                self.reach(test)
                return self.reach(then) + self.reach(otherwise)
            case t.Logic(_, operands):
                return [place for operand in operands for place in self.reach(operand)]
            case t.Call() | t.Method():
                return self.call(node)
            case t.Comprehension():
                return self.comprehension(node)
            case t.Lambda(_, body):
                self.deferred.append(set())
                self.escape(self.reach(body))
                return [(~slot, 0) for slot in self.deferred.pop()]
            case t.Attempt(default, action):
                places = self.reach(default)
                self.reach(action)
                return places
            case t.Compare() | t.Unary() | t.Hole() | t.IsInstance() | t.IsType():
                for child in t.children(node):
                    self.reach(child)
            case t.Binary() | t.Slice() | t.Star() | t.Pair(None):
                for child in t.children(node):
                    self.escape(self.reach(child), below=1)
            case _:
                for child in t.children(node):
                    self.escape(self.reach(child))
        return []

    def call(self, node: t.Call | t.Method) -> list[Place]:
        args = arguments(node)
        reached = [self.reach(arg) for arg in args]
        found = fits(node)
        positional = len(args) - len(node.keywords)
        is_lookup = type(node) is t.Method and node.name in _LOOKUPS
        is_store = type(node) is t.Method and node.name in _STORES and not node.keywords
        result = [(slot, level + 1) for slot, level in reached[0] if slot >= 0] if is_lookup else []
        for at, places in enumerate(reached):
            if not places or (at == 0 and (is_store or node.name == "get")):
                continue
            for entry, params in found:
                if _gives_atom(entry):
                    continue
                keeps = _keeps(entry, params[at], at, positional) and type(args[at]) is not t.Lambda
                self.escape(places, below=0 if keeps else 1)
                if _is_lazy(entry):
                    result += places
        if _mutates(node) and not _pops_temporary(node):
            # `xs.extend(xs)` reads its argument first; an iterator over `xs` would never end.
            others = zip(args[1:], reached[1:], strict=True)
            borrowed = [place for arg, places in others if not _path(arg) for place in places]
            place = self.change(args[0] if positional else node, node, borrowed)
            if is_store:
                self.escape([place], below=1 + item_levels(args[-1]))
        return list(set(result))

    def comprehension(self, node: t.Comprehension) -> list[Place]:
        before = len(self.borrowed)
        first = self.iterate(node.loops[0].source)
        if node.kind == "generator":
            self.deferred.append(set())
        state = None
        while state != self.state:
            state = dict(self.state)
            del self.borrowed[before + len(first) :]
            for at, loop in enumerate(node.loops):
                if at:
                    self.iterate(loop.source)
                for test in loop.tests:
                    self.reach(test)
            self.escape(self.reach(node.element))
        del self.borrowed[before:]
        if node.kind != "generator":
            return []
        return first + [(~slot, 0) for slot in self.deferred.pop()]

    def iterate(self, source: t.Node) -> list[Place]:
        places = self.reach(source)
        self.escape(places, below=1)
        self.borrowed += places
        return places

    def assign(self, node: t.Let | t.Fold) -> None:
        for target, value in assignments(node):
            if isinstance(target, t.Index):
                self.store(target, node, 0 if value is None else item_levels(value))
            elif isinstance(target, t.Var) and target.slot in self.slots:
                self.set(target.slot, self.levels(target, value))

    def levels(self, target: t.Var, value: t.Node | None) -> int:
        """The levels that `target` has to itself once it is assigned `value`."""
        if isinstance(value, t.Slice) and type(value.value) is t.Var and value.value == target:
            return min(self.state.get(target.slot, ALL), 1)
        return 0 if value is None else unshared_levels(value)

    def store(self, target: t.Index, node: t.Node, levels: int) -> None:
        self.reach(target)
        self.escape([self.change(target.value, node)], below=1 + levels)

    def update(self, node: t.Update) -> None:
        target, _, value = node
        places = self.reach(value)
        self.escape(places, below=1)
        if isinstance(target, t.Var) and target.slot in self.slots:
            self.escape([self.change(target, node, [] if _path(value) else places)], below=1)
        elif fresh_levels(value):
            raise Invalid(
                "mutation",
                f"`{node.op}=` would change in place a container that may have an alias",
                f"write it out, as in `a = a {node.op} b`, which makes a new one",
                node=node,
            )
        elif isinstance(target, t.Index):
            self.store(target, node, 1)

    def effects(self, effects: t.Effects) -> None:
        for node in effects:
            match node:
                case t.Let(value):
                    self.escape(self.reach(value))
                    self.assign(node)
                case t.Update():
                    self.update(node)
                case t.When(test, then, otherwise):
                    self.reach(test)
                    start = self.state
                    self.state = _merged(self.branch(start, then), self.branch(start, otherwise))
                case t.Fold():
                    self.fold(node)
                case t.Try(body, handlers, otherwise):
                    self.lowest.append(dict(self.state))
                    self.effects(body)
                    lowest = self.lowest.pop()
                    ends = [self.branch(self.state, otherwise)]
                    self.state = _merged(*ends, *[self.branch(lowest, h.body) for h in handlers])
                case t.Yield(t.Star(source)):
                    self.escape(self.reach(source), below=1)
                case t.Jump(kind):
                    self.jumps[-1][kind] = _merged(self.jumps[-1][kind], self.state)
                    self.state = {}
                case t.Return() | t.Raise():
                    self.reach(node)
                    self.state = {}
                case _:
                    self.reach(node)

    def branch(self, start: State, effects: t.Effects) -> State:
        self.state = dict(start)
        self.effects(effects)
        return self.state

    def fold(self, node: t.Fold) -> None:
        before = len(self.borrowed)
        self.iterate(node.source)
        self.jumps.append({kind: {} for kind in t.JUMPS})
        head, reached = None, _merged(self.state, self.heads.get(id(node), {}))
        while head != reached:
            head = self.heads[id(node)] = reached
            self.state = dict(head)
            self.assign(node)
            self.effects(node.body)
            reached = _merged(head, self.state, self.jumps[-1]["continue"])
        del self.borrowed[before:]
        broken = self.jumps.pop()["break"]
        self.state = _merged(broken, self.branch(reached, node.otherwise))
