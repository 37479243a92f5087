"""Values as msgpack.

What msgpack holds exactly is written as it is, at C speed. Anything else is an array whose first
item is a tag (an empty ext) and whose other items are its parts. See `docs/wire-format.md`.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable
from functools import partial
from gc import get_referents
from typing import Any

from msgpack import ExtType, Packer, unpackb

from .. import records
from ..errors import CaptureError, ExprserError, PayloadError
from ..tree import RecordType
from .forms import FORMS, FROZENSET, RECORD, SET, TUPLE, build, form_of
from .limits import Unfit, check, foreign

MAX_BYTES = 64 << 20
MAX_BUILT = 4096
"""How many different patterns and record types a stranger can make the loader build."""

_MAX_COLLISIONS = 256
_SCALARS = frozenset({type(None), bool, int, float, str, bytes})
_TRANSPARENT = _SCALARS | {list, tuple, dict, set, frozenset}
_FORMS = {form.tag: form for form in FORMS}
_TAGS = [ExtType(tag, b"") for tag in range(max(_FORMS) + 1)]
# A tag is read as a marker that is known by identity. One that is out of place stays behind as
# harmless bytes, which do not encode as they came.
_MARKERS = {tag: b"tag %d" % tag for tag in range(len(_TAGS))}
_TAG_OF = {id(marker): tag for tag, marker in _MARKERS.items()}
_TUPLE_TAG, _TUPLE_MARKER = _TAGS[TUPLE], _MARKERS[TUPLE]


def _tagged(value: Any) -> list[Any]:
    cls = type(value)
    if cls is tuple:
        return [_TUPLE_TAG, *value]
    if cls is set or cls is frozenset:
        # Read back as they are, so that sets in sets are not sorted again at every level.
        items = sorted(map(_packer().pack, value))
        array = b"".join([b"\xdd", len(items).to_bytes(4), *items])
        return [_TAGS[SET if cls is set else FROZENSET], *_unpack(array)]
    if form := form_of(cls):
        return [_TAGS[form.tag], *form.split(value)]
    if record := records.record_type_of(value):
        kind, name, fields = record
        return [_TAGS[RECORD], kind, name, [*fields], *records.field_values(value)]
    raise foreign(value)


_packer = partial(
    Packer, default=_tagged, strict_types=True, unicode_errors="surrogatepass", buf_size=1024
)
# Refusing ext data also refuses msgpack's timestamps, which no hook would see.
_unpack = partial(unpackb, strict_map_key=False, unicode_errors="surrogatepass", max_ext_len=0)


def pack(value: object) -> bytes:
    """The encoding of a value that is known to be plain."""
    data: bytes = _packer().pack(value)
    return data


def _refuse_buffers(value: object) -> None:
    """msgpack writes a bytearray or memoryview as bytes without asking, so look for them."""
    level = [value]
    while level:
        if not _TRANSPARENT.issuperset(map(type, level)):
            for position, item in enumerate(level):
                if isinstance(item, bytearray | memoryview):
                    raise foreign(item)
                if isinstance(item, dict):
                    level[position] = dict(item)
                elif type(item) not in _TRANSPARENT:
                    level[position] = records.field_values(item)
        level = get_referents(*level)


def _refusal(error: Exception, subject: str) -> CaptureError:
    reason = error.message if isinstance(error, ExprserError) else error
    message = f"{subject} cannot be shipped: {reason}"
    if isinstance(error, Unfit | ExprserError):
        return CaptureError(error.code, message, error.hint)
    return CaptureError("unshippable-value", message)


def encode(value: object) -> bytes:
    """The one encoding of `value`. Its size is not bounded: see `snapshot`."""
    try:
        data = pack(value)
        if 0xC4 in data or 0xC5 in data or 0xC6 in data:
            _refuse_buffers(value)
    except (ValueError, RecursionError) as error:
        raise _refusal(error, "a value") from None
    return data


def snapshot(value: object, name: str, limit: int = MAX_BYTES) -> bytes:
    """The encoding of the variable `name`, once it is known to be one that a loader accepts."""
    try:
        check(value, limit)
        data = pack(value)
        if _PATTERN in data:
            _read(data)  # Building a pattern is what checks it.
    except (ValueError, ExprserError) as error:
        raise _refusal(error, f"`{name}`") from None
    return data


def freeze(value: Any, name: str, limit: int = MAX_BYTES) -> Any:
    """A checked copy of the variable `name` that nobody else holds."""
    data = snapshot(value, name, limit)
    try:
        return value if type(value) in _SCALARS else decode(data, canonical=False)
    except PayloadError as error:
        raise _refusal(error.__cause__ or error, f"`{name}`") from None  # type: ignore[arg-type]


def _untagged(items: list[Any]) -> Any:
    if not items:
        return items
    head = items[0]
    if head is _TUPLE_MARKER:
        del items[0]
        return tuple(items)
    if type(head) is not bytes or (tag := _TAG_OF.get(id(head))) is None:
        return items
    del items[0]
    if tag == SET:
        return set(items)
    if tag == FROZENSET:
        return frozenset(items)
    if tag == RECORD:
        return records.make_record(_record_type(*items[:3]), items[3:])
    return build(_FORMS[tag], items)


def _record_type(kind: str, name: str, fields: list[str]) -> RecordType:
    return RecordType(kind, name, tuple(fields))


def _read(data: bytes) -> Any:
    if b"\xc7\x00" not in data:
        return _unpack(data, ext_hook=_MARKERS.get)
    return _unpack(data, ext_hook=_MARKERS.get, list_hook=_untagged)


def _refuse_collisions(keys: Iterable[object]) -> None:
    """Keys that share a hash would make building their table quadratic."""
    if max(Counter(map(hash, keys)).values()) > _MAX_COLLISIONS:
        raise ValueError("too many keys have the same hash")


def _wary_dict(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    if len(pairs) > _MAX_COLLISIONS:
        _refuse_collisions([key for key, _ in pairs])
    return dict(pairs)


def _wary_list(built: set[object], items: list[Any]) -> Any:
    tag = _TAG_OF.get(id(items[0])) if items else None
    if tag in (SET, FROZENSET) and len(items) > _MAX_COLLISIONS:
        _refuse_collisions(items)
    elif tag in (RECORD, _PATTERN[-1]):
        built.add(_record_type(*items[1:4]) if tag == RECORD else tuple(items))
        if len(built) > MAX_BUILT:
            raise ValueError(f"there are more than {MAX_BUILT:,} patterns and record types")
    return _untagged(items)


def _read_canonical(data: bytes, built: set[object]) -> Any:
    if b"\xc7\x00" in data:
        hooks = {"list_hook": partial(_wary_list, built), "object_pairs_hook": _wary_dict}
        value = _unpack(data, ext_hook=_MARKERS.get, **hooks)
    else:
        value = _read(data)
    check(value, sys.maxsize)
    if pack(value) != data:
        raise ValueError("it is not in its canonical form")
    return value


def decode(data: bytes, *, canonical: bool = True, built: set[object] | None = None) -> Any:
    """The value that `data` encodes; a PayloadError for anything else.

    `canonical=False` is for bulk data. It still gives nothing but plain values, but accepts other
    spellings and deeper nesting, and does not bound the work. Values that are decoded with the
    same `built` set share one allowance of `MAX_BUILT`.
    """
    try:
        if canonical:
            return _read_canonical(data, set() if built is None else built)
        return _read(data)
    except MemoryError:
        raise
    except (Unfit, ExprserError) as error:
        reason = error.message if isinstance(error, ExprserError) else str(error)
        raise PayloadError(error.code, f"a value is refused: {reason}", error.hint) from error
    except Exception as error:
        # Each constructor rejects bad parts with errors of its own.
        reason = str(error)[:200] or type(error).__name__
        raise PayloadError("bad-value", f"a value cannot be read: {reason}") from error


_PATTERN = pack(_TAGS[next(form.tag for form in FORMS if form.name == "Pattern")])
