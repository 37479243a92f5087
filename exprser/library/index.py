"""Which topic to load for a name or an object, so that a payload imports only what it uses.

Only a new module, or a new method name on a module's class, is added here. A test checks that
nothing in the table is out of this index's reach.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from .declare import Topic

_BUILTIN_TOPICS: dict[str, tuple[type, ...]] = {
    "text": (str, bytes),
    "containers": (dict, list, tuple, set, frozenset, range, type({}.keys()), type({}.items())),
    "numbers": (float, int, complex),
}

MODULES: dict[str, str] = {
    "math": "",
    "operator": "",
    "functools": "",
    "copy": "",
    "itertools": "",
    "collections": "_asdict _replace append appendleft asDict clear copy elements extend "
    "extendleft items keys most_common move_to_end pop popitem popleft remove reverse rotate "
    "setdefault subtract total update values",
    "re": "end expand findall finditer fullmatch group groupdict groups match search span split "
    "start sub subn",
    "json": "",
    "datetime": "astimezone ctime date dst isocalendar isoformat isoweekday replace strftime time "
    "timestamp timetuple timetz toordinal total_seconds tzname utcoffset utctimetuple weekday",
    "zoneinfo": "dst tzname utcoffset",
    "calendar": "",
    "email.utils": "",
    "decimal": "adjusted as_integer_ratio as_tuple canonical compare compare_signal compare_total "
    "compare_total_mag conjugate copy_abs copy_negate copy_sign exp fma is_canonical is_finite "
    "is_infinite is_nan is_normal is_qnan is_signed is_snan is_subnormal is_zero ln log10 logb "
    "logical_and logical_invert logical_or logical_xor max max_mag min min_mag next_minus "
    "next_plus next_toward normalize number_class quantize radix remainder_near rotate "
    "same_quantum scaleb shift sqrt to_eng_string to_integral to_integral_exact to_integral_value",
    "statistics": "",
    "heapq": "",
    "bisect": "",
    "string": "",
    "unicodedata": "",
    "html": "",
    "urllib.parse": "geturl",
    "base64": "",
    "hashlib": "digest hexdigest",
    "zlib": "",
    "ipaddress": "address_exclude compare_networks hosts overlaps subnet_of subnets supernet "
    "supernet_of",
    "csv": "",
    "uuid": "",
    "posixpath": "",
    "fnmatch": "",
}
"""Each module, with the names of its classes' methods. Its topic has its top-level name."""

_ROOTS = {module.partition(".")[0]: module for module in MODULES}
_OWNERS = {cls.__name__: topic for topic, classes in _BUILTIN_TOPICS.items() for cls in classes}
_OWNERS["exprser"] = "exprser"  # Only the loader writes calls of it, so `topics` leaves it out.

GROUPS = ("builtins", *_ROOTS)
"""What `Entry.group` can be."""


@cache
def _load(topic: str) -> Topic:
    loaded: Topic = import_module(f".topics.{topic.partition('.')[0]}", __package__).TOPIC
    return loaded


def topic_of(name: str) -> Topic | None:
    """The topic that would hold this dotted name."""
    root, dot, _ = name.partition(".")
    topic = (_OWNERS.get(root) or _ROOTS.get(root)) if dot else "builtins"
    return _load(topic) if topic else None


def topics_with_method(name: str) -> Iterator[Topic]:
    for topic, classes in _BUILTIN_TOPICS.items():
        if any(hasattr(cls, name) for cls in classes):
            yield _load(topic)
    yield from (_load(module) for module, names in MODULES.items() if name in names.split())


def topics(imported_only: bool = False) -> Iterator[Topic]:
    """Every topic, or just those whose module the process has, and so can hold an object of."""
    yield from map(_load, ("builtins", *_BUILTIN_TOPICS))
    yield from (_load(module) for module in MODULES if not imported_only or module in sys.modules)
