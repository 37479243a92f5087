"""The text between a map and a reduce. Every line is `KEY tab PLACE tab DATA`, in ASCII.

    0-start  job and round          which input       a map has begun
    1-end    job and round          how many lines    and has finished
    2-tally                                           a task's counters
    p...     shuffle and key        one key's values, or a piece of a run: see `pairs`
    r...     lane and task          some results
    z-merged                        how many lines a combiner has merged away

Keys are their canonical bytes in hex, so sorting lines as bytes sorts and groups the keys. PLACE
sorts a key's values into input order. DATA is the base64 of plain values. The marks sort first, so
a reduce knows that every map finished before it does any work.
"""

from __future__ import annotations

import re
from binascii import a2b_base64, b2a_base64
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, pairwise
from operator import le
from typing import Any, NamedTuple

from msgpack import Unpacker

from exprser import values
from exprser.errors import ExprserError, Span

from ...formats.text import BLOCK, Read

START, END, MERGED = b"0-start", b"1-end", b"z-merged"
TALLY = b"2-tally"
PAIRS, RESULTS = b"p", b"r"
SHORTEST_RUN = 32 << 10
"""An input with fewer bytes holds no run, and so no Arrow column."""

_FORM = re.compile(rb"(?:[pr][0-9a-fx]+|[0-2z]-[a-z]+)\t[0-9a-f ]*\t[\w+/=]+\r?")
_SORT = (
    "sort between map and reduce, as bytes: exprser map JOB | LC_ALL=C sort | exprser reduce JOB"
)


def ordinal(number: int) -> bytes:
    """Text that sorts as numbers do, and is no prefix of another number's."""
    digits = b"%x" % number
    return b"%x%b" % (len(digits) - 1, digits)


def line(key: bytes, place: bytes, data: Any) -> bytes:
    return b"%b\t%b\t%b" % (key, place, b2a_base64(values.encode(data)))


def encoded(items: list[Any]) -> list[bytes]:
    """Each item as a line's data, with the line's end."""
    # One call encodes them all as a msgpack array, which is then cut between its items.
    array = values.encode(items)
    reader = Unpacker(max_buffer_size=len(array))
    reader.feed(array)
    skip, tell = reader.skip, reader.tell
    count = reader.read_array_header()
    cuts = [tell()]
    for _ in range(count):
        skip()
        cuts.append(tell())
    return [b2a_base64(array[start:stop]) for start, stop in pairwise(cuts)]


def decoded(data: Iterable[bytes]) -> list[Any]:
    """Undoes `encoded`."""
    try:
        parts = list(map(a2b_base64, data))
        array = b"".join([b"\xdd", len(parts).to_bytes(4), *parts])  # msgpack's array header.
        found: list[Any] = values.decode(array, canonical=False)
    except (ValueError, ExprserError):
        raise foreign() from None
    return found


def blocks(read: Read) -> Iterator[list[bytes]]:
    """Lines without their ends, as many at a time as have arrived."""
    held: list[bytes] = []
    while data := read(BLOCK):
        *whole, rest = data.split(b"\n")
        if whole:
            whole[0] = b"".join([*held, whole[0]])
            held.clear()
            yield whole
        held.append(rest)
    if rest := b"".join(held):
        yield [rest]


def joined(lines: Sequence[bytes]) -> bytes:
    return b"\n".join([*lines, b""])


class SplitLines(NamedTuple):
    """Lines, as a list for each field."""

    keys: list[bytes]
    places: list[bytes]
    data: list[bytes]

    def between(self, start: int, stop: int) -> SplitLines:
        return SplitLines(self.keys[start:stop], self.places[start:stop], self.data[start:stop])

    def having(self, keys: set[bytes]) -> SplitLines:
        chosen = list(map(keys.__contains__, self.keys))
        return SplitLines(*(list(compress(field, chosen)) for field in self))

    def lines(self) -> list[bytes]:
        return list(map(b"\t".join, zip(*self, strict=True)))


def fields_of(lines: list[bytes]) -> SplitLines:
    """Raises unless every line has the form of one that a map writes."""
    if not all(map(_FORM.fullmatch, lines)):
        raise foreign(next(text for text in lines if not _FORM.fullmatch(text)))
    fields = b"\t".join(lines).split(b"\t") if lines else []
    return SplitLines(fields[::3], fields[1::3], fields[2::3])


class Writer:
    """Places one task's lines."""

    def __init__(self, task: int) -> None:
        self._task = ordinal(task)
        self._events = 0

    def note(self, key: bytes, data: Any) -> bytes:
        return line(key, self.place(), data)

    def results(self, stage: int, output: int, count: int, data: list[Any]) -> bytes:
        """A task's results share a key, so they stay together and in order."""
        key = b"%b%04x%b" % (RESULTS, stage, self._task)
        return line(key, self.place(), [output, count, data])

    def place(self) -> bytes:
        """A new place, which sorts after every earlier one of this task."""
        self._events += 1
        return self._task + ordinal(self._events)


class Marks(NamedTuple):
    """What a map's first and last lines say."""

    job: str
    round: int

    def start(self, source: int) -> bytes:
        return b"%b\t%b %d\t%d\n" % (START, self.job.encode(), self.round, source)

    def end(self, lines: int) -> bytes:
        return b"%b\t%b %d\t%d\n" % (END, self.job.encode(), self.round, lines)


def merged_mark(lines: int) -> bytes:
    return b"%b\t\t%d\n" % (MERGED, lines)


class Sorted:
    """A reduce's input, checked as it is read. Only if `marked` must it have marks."""

    def __init__(self, read: Read, marked: bool) -> None:
        self.marks: set[Marks] = set()
        self.sources: set[int] = set()
        """The stages whose maps wrote it."""
        self._unread = blocks(read)
        self._unfinished = 0
        self._missing = 0
        self._rest: list[bytes] = []
        for lines in self._unread:
            count = next((at for at, text in enumerate(lines) if not _is_mark(text)), len(lines))
            for text in lines[:count]:
                self._mark(text)
            if count < len(lines):
                self._rest = lines[count:]
                break
        if self._unfinished or (marked and not self.marks):
            raise self._incomplete()

    def __iter__(self) -> Iterator[SplitLines]:
        """The lines that are not marks. Whether any are missing is known only at the end."""
        last = b""
        for lines in filter(None, chain([self._rest], self._unread)):
            fields = fields_of(lines)
            keys = fields.keys
            if not all(map(le, chain([last], keys), keys)):
                raise unsorted()
            last, count = keys[-1], bisect_left(keys, MERGED)
            self._missing -= count + sum(map(_count, lines[count:]))
            yield fields.between(0, count) if lines[count:] else fields
        if self._missing and self.marks:
            raise ExprserError(
                "incomplete-input",
                f"the input has {abs(self._missing):,} {'fewer' if self._missing > 0 else 'more'}"
                " lines than the maps wrote",
                "give reduce all of their output, once; sort without -u, and see that it had room",
            )

    def _mark(self, text: bytes) -> None:
        kind, job, round_, _ = text.split()
        self.marks.add(Marks(job.decode(), int(round_)))
        if kind == START:
            self._unfinished += 1
            self.sources.add(_count(text))
        else:
            self._unfinished -= 1
            self._missing += _count(text)

    def _incomplete(self) -> ExprserError:
        for lines in chain([self._rest], self._unread):
            if any(map(_is_mark, lines)):
                return unsorted()
        if self.marks:
            return ExprserError(
                "incomplete-input",
                "the input is from a map that did not finish",
                "mend what stopped `exprser map`, and run the whole pipe again",
            )
        if self._rest and not _FORM.fullmatch(self._rest[0]):
            return foreign(self._rest[0])
        return ExprserError(
            "incomplete-input",
            f"the input {'has no' if self._rest else 'is empty: it lacks even the'} marks"
            " that `exprser map` starts and ends with",
            "see that the map ran, and give reduce all of its output, sorted",
        )


def unsorted(detail: str = "", span: Span | None = None) -> ExprserError:
    return ExprserError("unsorted-input", f"the input is not sorted{detail}", _SORT, span)


def foreign(text: bytes = b"") -> ExprserError:
    return ExprserError(
        "not-map-output",
        "the input has a line that `exprser map` did not write for this job",
        "for `key<TAB>value` text from another program, add --plain",
        Span("<stdin>", text=text[:200].decode(errors="replace")),
    )


def _count(mark: bytes) -> int:
    text = mark.rpartition(b"\t")[2].strip()
    if not text.isdigit() or len(text) > 20:
        raise foreign(mark)
    return int(text)


def _is_mark(text: bytes) -> bool:
    return bool(re.fullmatch(rb"(?:0-start|1-end)\t[0-9a-f]+ \d{1,5}\t\d+\r?", text))


def of_kind(lines: Iterable[bytes], kind: bytes) -> list[Any]:
    """The data of those lines that are of one kind."""
    return decoded([text.rpartition(b"\t")[2] for text in lines if text.startswith(kind)])
