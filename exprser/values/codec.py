"""Values as msgpack.

What msgpack holds exactly is written as it is, at C speed. Anything else is an array whose first
item is a tag (an empty ext) and whose other items are its parts. See `docs/wire-format.md`.
"""

from __future__ import annotations

import sys
from collections import Counter, deque
from collections.abc import Callable
from functools import partial
from gc import get_referents
from operator import itemgetter
from time import thread_time
from typing import Any

from msgpack import ExtType, OutOfData, Packer, Unpacker, unpackb

from ..errors import CaptureError, ExprserError, PayloadError
from ..tree import RecordType
from . import records
from .forms import FORMS, FROZENSET, PATTERN, RECORD, SET, TUPLE, build, form_of
from .limits import check, check_depth, foreign

MAX_BYTES = 64 << 20
MAX_DECODED_BYTES = 512 << 20
"""The default limit on the estimated memory of all that one `Decoder` reads."""
MAX_BUILT = 4096
"""How many different patterns and record types untrusted data can make the loader build."""
MAX_PATTERN_SECONDS = 1.0
"""Of processor time. Checking one pattern is bounded, but the sum of many need not be."""

_ITEM_BYTES, _CONTAINER_BYTES, _SET_BYTES = 32, 64, 160
"""About what CPython takes for an item, for a container, and on top of that for a set."""
_MAX_COLLISIONS = 256
_SMALL = 1024
_MAP32, _ARRAY32 = b"\xdf", b"\xdd"
_TAG_START = b"\xc7\x00"
_PATTERN_TAG = _TAG_START + bytes([PATTERN])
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
    cls: type = type(value)
    if cls is tuple:
        return [_TUPLE_TAG, *value]
    if cls is set or cls is frozenset:
        # Read back as they are, so that sets in sets are not sorted again at every level.
        items = sorted(map(_packer().pack, value))
        array = b"".join([_ARRAY32, len(items).to_bytes(4), *items])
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
_idle: list[Packer] = []
"""Spare packers, since making one is slow. Each call takes its own, as `_tagged` also packs."""
# Refusing ext data also refuses msgpack's timestamps, which no hook would see.
_unpack = partial(unpackb, strict_map_key=False, unicode_errors="surrogatepass", max_ext_len=0)


def pack(value: object) -> bytes:
    """The encoding of a value that is known to be plain."""
    try:
        packer = _idle.pop()
    except IndexError:
        packer = _packer()
    data: bytes = packer.pack(value)
    if len(data) <= _SMALL:  # Its buffer never shrinks.
        _idle.append(packer)
    return data


def unpack(data: bytes, **options: Any) -> Any:
    """Untrusted msgpack. msgpack allocates what a header claims, so the length is checked first."""
    if len(data) > _SMALL:
        unpacker = Unpacker(max_buffer_size=len(data))
        unpacker.feed(data)
        try:
            unpacker.skip()
        except OutOfData:
            raise ValueError("it is incomplete") from None
    return _unpack(data, **options)


def oldest_format(data: bytes) -> int:
    """The oldest format version that has every tag in an encoded value."""
    tags: set[int] = set()
    # A tag's three bytes may also be part of a number or a binary, so finding them is only a hint.
    if any(form.since > 1 and _TAG_START + bytes([form.tag]) in data for form in FORMS):
        _unpack(data, ext_hook=lambda tag, _: tags.add(tag), object_pairs_hook=len, list_hook=len)
    return max((_FORMS[tag].since for tag in tags if tag in _FORMS), default=1)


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
                elif type(item) is deque:
                    level[position] = list(item)
                elif type(item) not in _TRANSPARENT:
                    level[position] = records.field_values(item)
        level = get_referents(*level)


def _refusal(error: Exception, subject: str) -> CaptureError:
    if isinstance(error, ExprserError):
        return CaptureError(error.code, f"{subject} cannot be shipped: {error.message}", error.hint)
    return CaptureError("unshippable-value", f"{subject} cannot be shipped: {error}")


def encode(value: object) -> bytes:
    """The one encoding of `value`. Its size is not bounded: see `snapshot`."""
    try:
        data = pack(value)
        if 0xC4 in data or 0xC5 in data or 0xC6 in data:  # The bytes that start a msgpack binary.
            _refuse_buffers(value)
    except (ValueError, RecursionError, ExprserError) as error:
        raise _refusal(error, "a value") from None
    return data


def snapshot(value: object, name: str, limit: int = MAX_BYTES) -> bytes:
    """The encoding of the variable `name`, once it is known to be one that a loader accepts."""
    try:
        check(value, limit)
        data = pack(value)
        if _PATTERN_TAG in data:
            _read(data)  # Building a pattern is what checks it.
    except (ValueError, ExprserError) as error:
        raise _refusal(error, f"`{name}`") from None
    return data


def freeze(value: Any, name: str, limit: int = MAX_BYTES, *, constant: bool = True) -> Any:
    """A checked copy of the variable `name` that nobody else holds."""
    try:
        height = check(value, limit, constant)
        if height == 0:
            return value
        if height == 1 and type(value) in (dict, list, tuple):
            return type(value)(value)  # A flat table is copied many times faster than decoded.
        return _read(pack(value))
    except (ValueError, LookupError, ExprserError) as error:
        raise _refusal(error, f"`{name}`") from None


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
    if type(fields) is not list:  # Iterating over a range or a network might never end.
        raise ValueError("a record's fields are not a list")
    return RecordType(kind, name, tuple(fields))


def _read(data: bytes) -> Any:
    if _TAG_START not in data:
        return _unpack(data, ext_hook=_MARKERS.get)
    return _unpack(data, ext_hook=_MARKERS.get, list_hook=_untagged)


def _as_array(data: bytes) -> bytes:
    """A large map as an array of keys and values. msgpack interns a map's keys, which is slow."""
    count = (2 * int.from_bytes(data[1:5])).to_bytes(4)
    return b"".join([_ARRAY32, count, memoryview(data)[5:]])


def _read_native(data: bytes) -> Any:
    """A value that has no tags, and so only a few keys with any one hash."""
    if not data.startswith(_MAP32):
        return _unpack(data)
    flat = iter(_unpack(_as_array(data)))
    return dict(zip(flat, flat, strict=True))


class Decoder:
    """Reads untrusted values. The values of one payload share a decoder, and so its limits."""

    def __init__(self, max_bytes: int = MAX_DECODED_BYTES) -> None:
        self._bytes_left = max_bytes
        self._built: set[object] = set()
        self._seconds = 0.0

    def read(self, data: bytes, *, constant: bool = True) -> Any:
        return _guarded(partial(self._read, constant), data)

    def _read(self, constant: bool, data: bytes) -> Any:
        if self._survey(data):
            hooks = {"list_hook": self._list, "object_pairs_hook": self._dict}
            value = _unpack(data, ext_hook=_MARKERS.get, **hooks)
            check(value, sys.maxsize, constant)
        else:
            value = _read_native(data)
            check_depth(value)
        if pack(value) != data:
            raise ValueError("it is not in its canonical form")
        return value

    def _survey(self, data: bytes) -> bool:
        """Charges for the memory that `data` would take, and says whether it has any tag.

        Each container is dropped as soon as it is counted, so a refusal takes little memory.
        """
        left, tagged = self._bytes_left, False

        def tag(number: int, _: bytes) -> None:
            nonlocal left, tagged
            tagged = True
            if number in (SET, FROZENSET):
                left -= _SET_BYTES

        def container(items: list[Any]) -> None:
            nonlocal left
            left -= _CONTAINER_BYTES + _ITEM_BYTES * len(items)
            if left < 0:
                raise ExprserError(
                    "value-too-large",
                    "decoding it would take too much memory",
                    "join with the data as an input, or raise max_decoded_bytes in the policy",
                )

        def mapping(pairs: list[Any]) -> None:
            container(pairs)  # Once for the keys, and once for the values.
            container(pairs)

        whole = _as_array(data) if data.startswith(_MAP32) else data
        unpack(whole, ext_hook=tag, list_hook=container, object_pairs_hook=mapping)
        self._bytes_left = left
        return tagged

    def _dict(self, pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
        if len(pairs) > _MAX_COLLISIONS:
            _refuse_collisions([*map(itemgetter(0), pairs)])
        return dict(pairs)

    def _list(self, items: list[Any]) -> Any:
        tag = _TAG_OF.get(id(items[0])) if items else None
        if tag in (SET, FROZENSET) and len(items) > _MAX_COLLISIONS:
            _refuse_collisions(items)
        if tag not in (RECORD, PATTERN):
            return _untagged(items)
        self._built.add(_record_type(*items[1:4]) if tag == RECORD else tuple(items))
        if len(self._built) > MAX_BUILT or self._seconds > MAX_PATTERN_SECONDS:
            raise ExprserError(
                "too-many-patterns",
                "its patterns and record types are too many, or too costly to check",
                "use fewer and simpler patterns",
            )
        if tag == RECORD:
            return _untagged(items)
        start = thread_time()
        pattern = _untagged(items)
        self._seconds += thread_time() - start
        return pattern


def _refuse_collisions(keys: list[object]) -> None:
    """Keys that share a hash would make building their table quadratic."""
    if set(map(type, keys)) <= {str, bytes}:
        return
    if max(Counter(map(hash, keys)).values()) > _MAX_COLLISIONS:
        raise ValueError("too many keys have the same hash")


def _guarded(read: Callable[[bytes], Any], data: bytes) -> Any:
    try:
        return read(data)
    except MemoryError:
        raise
    except ExprserError as error:
        message = f"a value is refused: {error.message}"
        raise PayloadError(error.code, message, error.hint) from None
    except Exception as error:
        # Each constructor rejects bad parts with errors of its own.
        reason = str(error)[:200] or type(error).__name__
        raise PayloadError("bad-value", f"a value cannot be read: {reason}") from None


def decode(data: bytes, *, canonical: bool = True) -> Any:
    """The value that `data` encodes; a PayloadError for anything else.

    `canonical=False` is for bulk data. It still gives nothing but plain values, but accepts other
    spellings and deeper nesting, and does not bound the work.
    """
    return Decoder().read(data, constant=False) if canonical else _guarded(_read, data)
