"""How a topic declares its entries, one call each.

A declaration starts with the entry's name and its signature, written as in Python but for this:

    name=         optional
    name:peek     how much of it is read (`Reads`); the default is deep
    name:call     takes the declaration's `calls=` callback

A method's receiver is implied, and is written (`self:peek`) only to say how it is read.
An `Entry` is built when it is first asked for, so loading a topic costs little more than its text.
"""

from __future__ import annotations

import builtins
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from importlib import import_module
from types import BuiltinFunctionType, MethodDescriptorType, MethodType
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Unpack

from ..errors import ExprserError
from .entry import Callback, Cost, Entry, Known, Param, Passes, Reads, Trait
from .shapes import Shape

Returns: TypeAlias = Shape | Callable[[Sequence[Shape]], Shape]


if TYPE_CHECKING:

    class Options(TypedDict, total=False):
        run: Callable[..., Any]
        calls: Callback
        lazy: bool
        fresh: bool
        mutates: bool
        imports: bool
        """Its C code may import, which needs a frame with real builtins under it."""
        accepts: Callable[[type], bool]
        since: tuple[int, int] | None
        kernel: str | None
        traits: Trait
        passes: Passes | None
        operator: str
        iterates: tuple[str, ...]
        checked: tuple[str, ...]
        foresee: Callable[[Mapping[str, Known]], object]


class Topic:
    """The entries of one file.

    `aliases` names the types that their module does not export. Every entry has the `traits`.
    """

    def __init__(self, aliases: dict[str, type] | None = None, traits: Trait = Trait.NONE) -> None:
        self._traits = traits
        self._aliases = aliases or {}
        self._declared: dict[str, tuple[bool, str, Returns, Cost, tuple[str, Any], Options]] = {}
        self._built: dict[str, Entry] = {}
        self._identities: dict[Hashable, str] = {}
        self._methods: dict[str, list[str]] = {}
        self.exposed: set[str] = set()
        """Dotted names, other than entries, that a lambda's text may reach."""

    def function(
        self,
        signature: str,
        returns: Returns,
        cost: Cost,
        example: str,
        result: Any,
        **options: Unpack[Options],
    ) -> None:
        """Declare a function, a class, or a class or static method."""
        name, _, params = signature.partition("(")
        self._declared[name] = (False, params[:-1], returns, cost, (example, result), options)

    def method(
        self,
        signature: str,
        returns: Returns,
        cost: Cost,
        example: str,
        result: Any,
        **options: Unpack[Options],
    ) -> None:
        """Declare a method. Of those with one name, declare the likeliest owner's first."""
        name, _, params = signature.partition("(")
        self._declared[name] = (True, params[:-1], returns, cost, (example, result), options)
        self._methods.setdefault(name.rpartition(".")[2], []).append(name)

    def expose(self, holder: str, names: str) -> None:
        """Let text reach constants, and functions that capture rewrites, of a module or class."""
        self.exposed.update(f"{holder}.{name}" for name in names.split())

    def __iter__(self) -> Iterator[str]:
        return iter(self._declared)

    def __contains__(self, name: str) -> bool:
        return name in self._declared

    def __getitem__(self, name: str) -> Entry:
        return self._built.get(name) or self._built.setdefault(name, self._build(name))

    def methods(self, name: str) -> list[Entry]:
        return [self[full] for full in self._methods.get(name, ())]

    def identify(self, key: Hashable) -> Entry | None:
        if not self._identities:
            # Reversed, so that of two names for one object the first declared wins.
            self._identities = {
                identity(found): name
                for name in reversed(self._declared)
                if (found := self._own(name)) is not None
            }
        name = self._identities.get(key)
        return self[name] if name else None

    def _holder(self, path: str) -> Any:
        if not path:
            return builtins
        if path in self._aliases:
            return self._aliases[path]
        outer, _, name = path.rpartition(".")
        return getattr(self._holder(outer), name, None) or import_module(path)

    def _own(self, name: str) -> object:
        """An entry's object, unless it is an inherited method and so stands for other types too."""
        path, _, attribute = name.rpartition(".")
        holder = self._holder(path)
        if self._declared[name][0] and attribute not in vars(holder):
            return None
        return getattr(holder, attribute, None)

    def _build(self, name: str) -> Entry:
        is_method, signature, returns, cost, example, options = self._declared[name]
        path, _, attribute = name.rpartition(".")
        holder = self._holder(path)
        original = getattr(holder, attribute, None) or _absent(holder, attribute)
        run = options.get("run") or (_framed(original) if options.get("imports") else original)
        checked = options.get("checked", ())
        if checked and cost.predict:
            run = _after(cost.predict, run)
        in_python = type(original) is not MethodDescriptorType and hasattr(holder, attribute)
        if is_method and (in_python or "accepts" in options):
            run = _for_receivers(name, options.get("accepts") or _extends(holder), run)
        root = name.partition(".")[0]
        return Entry(
            name=name,
            group="builtins" if root in vars(builtins) or root in self._aliases else root,
            original=original,
            run=run,
            owner=holder if is_method else None,
            params=_params(signature, is_method, options.get("calls")),
            returns=(lambda _: returns) if isinstance(returns, Shape) else returns,
            cost=cost,
            examples=(example,),
            lazy=options.get("lazy", False),
            mutates=options.get("mutates", False),
            fresh=options.get("fresh", False),
            direct=bool((options.get("imports") or checked) and (cost.settle or cost.safe)),
            accepts=options.get("accepts"),
            since=options.get("since"),
            kernel=options.get("kernel"),
            traits=self._traits | options.get("traits", Trait.NONE),
            passes=options.get("passes"),
            operator=options.get("operator", ""),
            iterates=options.get("iterates", ()),
            checked=checked,
            foresee=options.get("foresee"),
        )


def identity(obj: object) -> Hashable:
    """What tells `obj` from all others. A class method is a new object at each look-up."""
    if isinstance(obj, BuiltinFunctionType) and isinstance(obj.__self__, type):
        return id(obj.__self__), obj.__name__
    if type(obj) is MethodType:
        return id(obj.__self__), id(obj.__func__)
    return id(obj)


def _absent(holder: object, attribute: str) -> Callable[..., Any]:
    """Stands for what this Python lacks, and raises as looking it up would."""
    return lambda *args, **keywords: getattr(holder, attribute)


def _framed(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **keywords: function(*args, **keywords)


def _after(check: Callable[..., object], function: Callable[..., Any]) -> Callable[..., Any]:
    def run(*args: Any, **keywords: Any) -> Any:
        check(*args, **keywords)
        return function(*args, **keywords)

    return run


def _extends(owner: type) -> Callable[[type], bool]:
    return lambda cls: issubclass(cls, owner)


def _for_receivers(
    name: str, accepts: Callable[[type], bool], method: Callable[..., Any]
) -> Callable[..., Any]:
    """CPython checks the receiver of a method written in C. This does so for the others."""
    cached: Callable[[Any], bool] = lru_cache(64)(accepts)

    def run(receiver: object, /, *args: Any, **keywords: Any) -> Any:
        if not cached(type(receiver)):
            message = f"`{name}` was given a {type(receiver).__name__} as its receiver"
            raise ExprserError("not-plain-data", message, "call the method on the value itself")
        return method(receiver, *args, **keywords)

    return run


def _params(signature: str, is_method: bool, callback: Callback | None) -> tuple[Param, ...]:
    words = signature.split(", ") if signature else []
    if is_method and not signature.startswith("self"):
        words.insert(0, "self")
    keyword = "/" not in words
    positional = True
    params = []
    for word in words:
        if word == "/":
            keyword = True
        elif word == "*":
            positional = False
        else:
            stars = word.count("*")
            name, _, mode = word.strip("*=").partition(":")
            params.append(
                Param(
                    name,
                    Reads.PEEK if mode == "call" else Reads(mode or "deep"),
                    callback if mode == "call" else None,
                    positional=positional and stars < 2,
                    keyword=keyword and stars != 1 and name != "self",
                    variadic=stars > 0,
                    required=not stars and not word.endswith("="),
                )
            )
            positional = positional and not stars
    return tuple(params)
