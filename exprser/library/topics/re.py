"""Compiled patterns and their matches. Capture turns `re.sub(pattern, ...)` into a method call.

A constant pattern is checked when its tree is validated; one that arrives as an argument is
checked here, before it runs.
"""

from __future__ import annotations

import re
import sys
from functools import lru_cache
from itertools import islice
from math import inf
from typing import TYPE_CHECKING, Any

from ...budget.weight import weigh
from ..costs import MAX_OVERLAP, MODEST, SMALL, Arguments, amount, length, modest
from ..declare import Topic
from ..entry import NOTHING, Callback, Cost, Demand, Feed, Use
from ..results import DICT, LIST, RATIO, TUPLE, alike, holding
from ..shapes import ANY, BYTES, INT, STR, Shape, tuple_of

if TYPE_CHECKING:
    from ..patterns import Profile

TOPIC = Topic()
method = TOPIC.method

TOPIC.expose("re", "compile findall finditer fullmatch match search split sub subn")
TOPIC.expose("re", "A ASCII DOTALL I IGNORECASE M MULTILINE NOFLAG S U UNICODE VERBOSE X")


@lru_cache(64)
def _profile(pattern: re.Pattern[Any]) -> Profile:
    from ..patterns import profile  # `text.split()` loads this topic, but needs no pattern

    return profile(pattern.pattern, pattern.flags)


def _constant(arguments: Arguments) -> Profile | None:
    known = arguments["self"]
    return _profile(known.value) if known.constant and type(known.value) is re.Pattern else None


def _search(pattern: Any, /, *_: Any, **__: Any) -> Demand:
    _profile(pattern)
    return NOTHING


def _measure(pattern: Any, string: Any, count: Any = 0) -> tuple[int, float]:
    """The number of matches, and the sum of each one's longest group, without copying any."""
    matches, size, hopeless = 0, 0, 1024 * length(string) + (1 << 28)
    try:
        for found in islice(pattern.finditer(string), min(amount(count), sys.maxsize) or None):
            matches += 1
            size += max(end - start for start, end in found.regs)
            if size > hopeless:
                return matches, inf
    except TypeError:
        pass
    return matches, size


def _collect(pattern: Any, /, string: Any, *_: Any, **__: Any) -> Demand:
    profile, size = _profile(pattern), length(string)
    # A group in a look-around can take the rest of the text again at each position.
    if profile.looked or profile.groups > 4:
        matches, text = _measure(pattern, string)
    else:
        matches, text = size // max(profile.shortest, 1) + 1, size
    overlap = min(profile.groups + 1, MAX_OVERLAP if profile.looked else profile.nesting)
    return Demand(size + text * overlap + matches * (profile.groups + 2))


def _settle_collect(arguments: Arguments) -> float | None:
    profile = _constant(arguments)
    if profile is None or profile.looked > MODEST:
        return None
    per_match = (profile.groups + 1 + bool(profile.groups)) / (profile.shortest or 0.5)
    return profile.nesting + profile.looked + per_match


def _references(template: Any) -> int:
    """At least as many as the template has."""
    if isinstance(template, (str, bytes)):
        return template.count("\\" if isinstance(template, str) else b"\\")  # type: ignore[arg-type]
    return 0


def _sub(pattern: Any, /, repl: Any, string: Any, count: Any = 0) -> Demand:
    profile, size = _profile(pattern), length(string)
    matches = size // profile.shortest if profile.shortest else 2 * size + 1
    text: float = size
    references = _references(repl) or (callable(repl) and profile.looked > 0)
    if matches * length(repl) + references * size > 8 * size + 4096 or profile.looked:
        # The bound is loose enough to refuse honest work, so measure instead.
        matches, text = _measure(pattern, string, count)
    # The template is parsed in Python.
    steps = 10 * length(repl) if references else 0
    return Demand(size + matches * length(repl) + (references and references * text), 1, steps)


def _settle_sub(arguments: Arguments) -> float | None:
    profile, size = _constant(arguments), modest(arguments, "repl")
    if size is not None and type(arguments["repl"].value) is int:
        return None
    # A template with a backslash is parsed by Python code that the call imports.
    if profile is None or size is None or _references(arguments["repl"].value):
        return None
    return 1 + abs(size) / (profile.shortest or 0.5)


def _settle_search(arguments: Arguments) -> float | None:
    return 1 if _constant(arguments) else None


def _between(_: Any, pattern: Any, /, string: Any, pos: Any, endpos: Any = sys.maxsize) -> int:
    return max(0, min(length(string), amount(endpos)) - amount(pos))


def _matched(found: re.Match[Any] | None, /, *_: Any, **__: Any) -> int:
    """Where a pattern looks without matching counts as backtracking, which a deadline bounds."""
    if found is None:
        return 0
    if found.lastindex is None:
        return found.end() - found.pos
    # A group in a look-around may lie outside the match.
    return found.end() - found.pos + max([end - start for start, end in found.regs])


def _searched(found: re.Match[Any] | None, /, *args: Any, **keywords: Any) -> int:
    return _matched(found) if found else _between(None, *args, **keywords)


def _matching(method: str, cost: Cost) -> Cost:
    def is_polynomial(pattern: Any, from_each_place: bool) -> bool:
        from ..patterns import check

        use = "search" if from_each_place else method
        is_pattern = type(pattern) is re.Pattern
        return is_pattern and check(pattern.pattern, pattern.flags, use) == "polynomial"

    return cost._replace(polynomial=is_polynomial, scans=("string", "pos"))


_ANCHORED = Cost(4, 1 / 4, 1, _search, _settle_search, covers=_matched)
_SEARCH = _ANCHORED._replace(covers=_searched)
_COLLECT = _matching("search", Cost(4, 1 / 2, 1, _collect, _settle_collect, covers=_between))
_SUB = _matching("search", Cost(6, 1 / 2, predict=_sub, settle=_settle_sub))
_REPLACER = Callback(("string",), Feed.PARTS, Use.READ, or_data=True)
_PATTERN = 're.compile(r"(\\d)(x)?")'
_MATCH = f'{_PATTERN}.search("a1")'

for _name, _cost, _text in (
    ("search", _SEARCH, "a1"),
    ("match", _ANCHORED, "1a"),
    ("fullmatch", _ANCHORED, "1"),
):
    _signature = f"re.Pattern.{_name}(self:peek, string, pos=, endpos=)"
    method(
        _signature,
        ANY,
        _matching(_name, _cost),
        f'{_PATTERN}.{_name}("{_text}").group(1)',
        "1",
        kernel=_name,
    )
method(
    "re.Pattern.findall(self:peek, string, pos=, endpos=)",
    LIST,
    _COLLECT,
    're.compile(r"\\d+").findall("1 23")',
    ["1", "23"],
    fresh=True,
    kernel="findall",
)
method(
    "re.Pattern.finditer(self:peek, string, pos=, endpos=)",
    holding(None, Shape(re.Match)),
    _COLLECT,
    f'[m.start() for m in {_PATTERN}.finditer("1a2")]',
    [0, 2],
    lazy=True,
)
method(
    "re.Pattern.split(self:peek, string, maxsplit=)",
    LIST,
    _COLLECT,
    're.compile("[,;]").split("a,b;c")',
    ["a", "b", "c"],
    fresh=True,
    kernel="split",
)
method(
    "re.Pattern.sub(self:peek, repl:call, string, count=)",
    alike(STR, BYTES, position=2),
    _SUB,
    f'{_PATTERN}.sub(r"<\\1>", "a1")',
    "a<1>",
    calls=_REPLACER,
    imports=True,
    kernel="sub",
)
method(
    "re.Pattern.subn(self:peek, repl:call, string, count=)",
    tuple_of(ANY, INT),
    _SUB,
    f'{_PATTERN}.subn(lambda m: m.group() * 2, "a1")',
    ("a11", 1),
    calls=_REPLACER,
    imports=True,
)
TOPIC.function(
    "re.escape(pattern)", alike(STR, BYTES), Cost(4, growth=2), 're.escape("a.")', "a\\."
)


def _copied(match: re.Match[Any], groups: Any) -> int:
    return sum(match.end(group) - match.start(group) + 1 for group in groups)


def _group(match: Any, /, *groups: Any) -> Demand:
    try:
        return Demand(_copied(match, groups))
    except (IndexError, TypeError):
        return NOTHING


def _groups(match: Any, /, default: Any = None) -> Demand:
    count = match.re.groups
    return Demand(_copied(match, range(1, count + 1)) + count * (weigh(default) + 32))


def _expand(match: Any, /, template: Any) -> Demand:
    return Demand(length(template) + _references(template) * max(b - a for a, b in match.regs))


def _settle_group(arguments: Arguments) -> float | None:
    return None if "more" in arguments else max(len(arguments) - 1, 1)


def _settle_groups(arguments: Arguments) -> float | None:
    return None if "default" in arguments else MAX_OVERLAP


_GROUP = Cost(2, 1 / 16, predict=_group, settle=_settle_group)
_GROUPS = Cost(4, 1 / 16, predict=_groups, settle=_settle_groups)

method(
    "re.Match.group(group=, second=, third=, fourth=, /, *more)",
    ANY,
    _GROUP,
    f"{_MATCH}.group(0, 1)",
    ("1", "1"),
    kernel="group",
)
method(
    "re.Match.groups(default=)", TUPLE, _GROUPS, f"{_MATCH}.groups()", ("1", None), kernel="groups"
)
method(
    "re.Match.groupdict(default=)",
    DICT,
    _GROUPS,
    're.compile(r"(?P<n>\\d)").search("a1").groupdict()',
    {"n": "1"},
    fresh=True,
    kernel="groupdict",
)
method("re.Match.start(self:peek, group=, /)", INT, SMALL, f"{_MATCH}.start()", 1)
method("re.Match.end(self:peek, group=, /)", INT, SMALL, f"{_MATCH}.end()", 2)
method("re.Match.span(self:peek, group=, /)", RATIO, SMALL, f"{_MATCH}.span(1)", (1, 2))
method(
    "re.Match.expand(template)",
    ANY,
    Cost(20, predict=_expand),
    f'{_MATCH}.expand(r"<\\1>")',
    "<1>",
    imports=True,
)
