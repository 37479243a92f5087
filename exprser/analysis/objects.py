"""The graph that alias analysis builds: abstract objects, each with those that it may hold."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..errors import PayloadError

_MAX_WORK = 20_000_000
"""Objects looked at in all. The largest real functions need a thousandth of this."""

Key = str | int | None
"""A dict's key if that is constant text, or a position in a tuple. None stands for any key."""


class Object:
    __slots__ = ("holds", "under", "wraps")

    def __init__(self) -> None:
        self.holds: set[Object] = set()
        self.under: dict[Key, set[Object]] = {}
        """The same objects, by the key that they are under."""
        self.wraps: set[Object] = set()
        """For an iterator: what it draws its items from."""


Objects = frozenset[Object]
NOTHING: Objects = frozenset()


class ObjectGraph:
    """Edges are only ever added. Every operation counts its work, which is limited."""

    def __init__(self) -> None:
        self.made: dict[object, Object] = {}
        self.work = 0
        self.grew = True
        """An edge has been added since this was last cleared."""

    def union(self, sets: Iterable[Iterable[Object]]) -> Objects:
        found = NOTHING.union(*sets)
        self.work += 1 + len(found)
        if self.work > _MAX_WORK:
            message = "the function links too many containers to be followed"
            raise PayloadError("too-many-nodes", message, "split it into several steps")
        return found

    def items(self, objects: Iterable[Object], key: Key = None) -> Objects:
        if key is None:
            return self.union([self.union([each.holds]) for each in objects])
        return self.union(self.union([x.under.get(k, ())]) for x in objects for k in (key, None))

    def closure(
        self, objects: Iterable[Object], edges: Callable[[Object], Iterable[Object]]
    ) -> Objects:
        found, new = set(objects), frozenset(objects)
        while new := self.union([self.union([edges(each)]) for each in new]) - found:
            found |= new
        return frozenset(found)

    def within(self, objects: Iterable[Object]) -> Objects:
        """The objects and all that they hold, at any depth."""
        return self.closure(objects, lambda each: each.holds)

    def holders(self, objects: set[Object]) -> Objects:
        """The objects and all that hold or wrap one of them, at any depth."""
        if not objects:
            return self.union([])
        parents: dict[Object, list[Object]] = {}
        for parent in self.made.values():
            for child in parent.holds | parent.wraps:
                parents.setdefault(child, []).append(parent)
        return self.closure(objects, lambda each: parents.get(each, ()))

    def add(self, held: set[Object], objects: Iterable[Object]) -> None:
        before = len(held)
        held |= self.union([objects])
        self.grew |= len(held) > before

    def put(self, container: Object, objects: Iterable[Object], key: Key = None) -> None:
        self.add(container.holds, objects)
        self.add(container.under.setdefault(key, set()), objects)

    def make(self, key: object, holds: Iterable[Object] = ()) -> Object:
        if key not in self.made:
            self.made[key] = Object()
        self.put(self.made[key], holds)
        return self.made[key]

    def new(self, key: object, holds: Iterable[Object]) -> Objects:
        return frozenset({self.make(key, holds)})
