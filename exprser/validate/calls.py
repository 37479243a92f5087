"""Which library entries a call may reach, and whether its arguments fit them."""

from __future__ import annotations

from functools import lru_cache
from itertools import islice

from .. import library
from .. import tree as t
from ..library.entry import Entry, Param, Trait
from ..policy import Policy
from .invalid import Invalid

Fit = tuple[Entry, tuple[Param, ...]]
"""An entry, with the parameter of each of the call's `arguments`."""

Form = tuple[bool, str, tuple[int, ...], tuple[str, ...]]
"""All that decides a call's fits: whether it is a method, its name, arguments and keywords."""

_MAX_FACTORY = 16

_PLAIN, _STAR = -1, -2
"""What stands for an argument in a call's form. A `Lambda` stands as its arity."""


def arguments(call: t.Call | t.Method | t.Apply | t.Host | t.Build) -> list[t.Node]:
    """The receiver, the positional arguments, then the values of the keywords."""
    found: list[t.Node] = [call.receiver, *call.args] if type(call) is t.Method else [*call.args]
    return found + [keyword.value for keyword in call.keywords] if call.keywords else found


def fits(call: t.Call | t.Method) -> tuple[Fit, ...]:
    """Every entry of the call's name that takes its arguments, whatever the policy."""
    form = []
    for arg in arguments(call):
        if type(arg) is t.Lambda:
            form.append(len(arg.params))
        else:
            form.append(_STAR if type(arg) is t.Star else _PLAIN)
    keywords = tuple([keyword.name for keyword in call.keywords]) if call.keywords else ()
    return _fits((type(call) is t.Method, call.name, tuple(form), keywords))


def candidates(call: t.Call | t.Method, policy: Policy) -> list[Entry]:
    """The entries that a validated call may be dispatched to."""
    groups = policy.groups
    return [entry for entry, _ in fits(call) if groups is None or entry.group in groups]


def check_call(call: t.Call | t.Method, policy: Policy) -> bool:
    """Refuses a call that reaches no allowed entry. Says whether the call may change a value."""
    found = fits(call)
    if not found:
        raise _misfit(call)
    entry, params = found[0]
    for arg, param in zip(arguments(call), params, strict=True):
        if param.callback and param.callback.outlives and not _is_factory(arg):
            message = (
                f"the factory of `{call.name}` must give a small constant or an empty container"
            )
            hint = "pass int, list, set or the like; or use a dict and `setdefault`"
            raise Invalid("bad-callback", message, hint, node=call)
    if entry.mutates and type(arguments(call)[0]) is t.Star:
        message = f"`*` hides what `{call.name}` would change"
        raise Invalid("bad-arguments", message, "name the container", node=call)
    if policy.groups is not None and not candidates(call, policy):
        raise Invalid(
            "group-not-allowed",
            f"`{call.name}` is in the group {found[0][0].group}, which the policy does not allow",
            "do without it, or add the group to the loader's policy",
            node=call,
        )
    return any(entry.mutates for entry, _ in found)


def _is_factory(node: t.Node) -> bool:
    """Whether a defaultdict may call `node` at any time: it is small and reads no variable."""
    parts = [*islice(t.walk(node), _MAX_FACTORY + 1)]
    return len(parts) <= _MAX_FACTORY and all(
        type(part) in (t.Lambda, t.Const, t.Display, t.Dict, t.Pair)
        or (type(part) is t.Call and Trait.FILLS in fits(part)[0][0].traits)
        or (type(part) is t.Call and not arguments(part) and not fits(part)[0][0].lazy)
        for part in parts
    )


def entries_named(is_method: bool, name: str) -> tuple[Entry, ...]:
    """Every entry that a method or a function of this name could be, whatever its arguments."""
    if is_method:
        return library.methods(name)
    entry = library.entry(name)
    return (entry,) if entry else ()


@lru_cache(maxsize=2048)
def _fits(call: Form) -> tuple[Fit, ...]:
    is_method, name, form, keywords = call
    positional = len(form) - len(keywords)
    found = []
    for entry in entries_named(is_method, name):
        params = library.bind(entry, positional, keywords, _STAR in form)
        if params is not None:
            # If any class's method would treat a Lambda as data, the whole call is refused.
            if not all(_takes(params, form, at, positional) for at in range(len(form))):
                return ()
            if entry.owner is None or form[0] == _PLAIN:
                found.append((entry, params))
    return tuple(found)


def _takes(params: tuple[Param, ...], form: tuple[int, ...], at: int, positional: int) -> bool:
    callback = params[at].callback
    if form[at] < 0:
        return form[at] == _PLAIN or callback is None
    if callback is None or (at < positional and _STAR in form[:at]):
        return False
    return (callback.arity if _STAR in form else callback.arity_in(params)) in (None, form[at])


def _misfit(call: t.Call | t.Method) -> Invalid:
    is_method = type(call) is t.Method
    entries = entries_named(is_method, call.name)
    if not entries:
        return Invalid(
            "unknown-method" if is_method else "unknown-function",
            f"the library has no {'method' if is_method else 'function'} `{call.name[:100]}`",
            "docs/library.md lists what can be called; other code can be a host function",
            node=call,
        )
    names = ", ".join(p.name if p.required else f"{p.name}=..." for p in entries[0].params)
    hint = f"it takes {entries[0].name}({names})"
    for arg in arguments(call):
        if type(arg) is t.Lambda:
            message = f"`{call.name}` does not take these arguments, or a function like this there"
            return Invalid("bad-callback", message, hint, node=call)
    return Invalid("bad-arguments", f"`{call.name}` does not take these arguments", hint, node=call)


def check_signature(call: t.Apply | t.Build, name: str, params: tuple[str, ...]) -> None:
    """Refuses a call of a helper or record type that cannot fill each parameter exactly once."""
    given = sum(type(arg) is not t.Star for arg in call.args)
    named = {keyword.name for keyword in call.keywords}
    rest = set(params[given:])
    hidden = given < len(call.args)
    if "" in named and type(call) is t.Build:
        named, hidden = named - {""}, True
    if given > len(params) or not (named <= rest if hidden else named == rest):
        raise Invalid(
            "bad-arguments",
            f"`{name or 'lambda'}` does not take these arguments",
            f"it takes exactly ({', '.join(params)})",
            node=call,
        )
