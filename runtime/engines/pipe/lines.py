"""The text between a map and a reduce. Every line is `KEY tab PLACE tab DATA`, in ASCII.

    0-start  job and round          which input       a map has begun
    1-end    job and round          how many lines    and has finished
    2-tally, 3-rejected, 4-failed   a task's counters, a skipped record, its error
    p...     shuffle and key        one key's values
    r...     lane and task          some results
    z-merged                        how many lines a combiner has merged away

Keys are their canonical bytes in hex, so sorting lines as bytes sorts and groups the keys. PLACE
sorts a key's values into input order. DATA is the base64 of plain values. The marks sort first, so
a reduce knows that every map finished before it does any work.
"""

from __future__ import annotations

import re
from binascii import a2b_base64, b2a_base64, hexlify, unhexlify
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice, repeat
from operator import le
from typing import Any, NamedTuple

from exprser import values
from exprser.errors import CaptureError, ExprserError, Span

from ...events import Pairs
from ...formats.text import BLOCK, Read
from ...keys import encode
from ...sandbox import carry
from ...shuffle.columns import comparable
from ...shuffle.runs import rank_of
from ...stages import Plan

START, END, MERGED = b"0-start", b"1-end", b"z-merged"
TALLY, REJECTED, FAILED = b"2-tally", b"3-rejected", b"4-failed"
PAIRS, RESULTS = b"p", b"r"

_TEXT_OPENS, _TEXT_CLOSES = hexlify(encode("a")).split(b"61")
_SPELLING = repeat("utf-8"), repeat("surrogatepass")
_PER_LINE = 512
_LINES_AT_ONCE = 4096
_FORM = re.compile(rb"(?:[pr][0-9a-f]+|[0-4z]-[a-z]+)\t[0-9a-f ]*\t[\w+/=]+\r?")
_SORT = (
    "sort between map and reduce, as bytes: exprser map JOB | LC_ALL=C sort | exprser reduce JOB"
)


def ordinal(number: int) -> bytes:
    """Text that sorts as numbers do, and is no prefix of another number's."""
    digits = b"%x" % number
    return b"%x%b" % (len(digits) - 1, digits)


def line(key: bytes, place: bytes, data: Any) -> bytes:
    return b"%b\t%b\t%b" % (key, place, b2a_base64(values.encode(data)))


def shuffle_of(pairs_line: bytes) -> int:
    return int(pairs_line[1:5], 16)


def text_key(pairs_line: bytes) -> str:
    """The key of a line whose data leaves it out."""
    spelling = pairs_line[5 + len(_TEXT_OPENS) : pairs_line.index(b"\t") - len(_TEXT_CLOSES)]
    return unhexlify(spelling).decode(errors="surrogatepass")


def decoded(lines: Sequence[bytes]) -> list[Any]:
    """Each line's data."""
    try:
        parts = [a2b_base64(text.rpartition(b"\t")[2]) for text in lines]
        # As one msgpack array, they take one call.
        array = b"".join([b"\xdd", len(parts).to_bytes(4), *parts])
        found: list[Any] = values.decode(array, canonical=False)
    except (ValueError, ExprserError):
        raise foreign() from None
    return found


def decoded_stream(read: Read) -> Iterator[Any]:
    return chain.from_iterable(map(decoded, blocks(read)))


def told(error: ExprserError) -> list[Any]:
    """An error as a line's data. `carry.error_from` undoes it."""
    return [*carry.error_data(error)[:-1], error.span and list(error.span)]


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


class Writer:
    """Spells one task's events. `origin` ranks its input among those of tasks with its number."""

    def __init__(self, plan: Plan, task: int, origin: str = "") -> None:
        self._plan, self._task = plan, ordinal(task)
        self._origin = origin.encode(errors="replace").replace(b"/", b"\1").hex().encode() + b"00"
        self._events = 0

    def note(self, key: bytes, data: Any) -> bytes:
        return line(key, self._place(), data)

    def results(self, stage: int, output: int, count: int, data: list[Any] | bytes) -> bytes:
        """A task's results share a key, so they stay together and in order."""
        key = b"%b%04x%b" % (RESULTS, stage, self._task)
        return line(key, self._place(), [output, count, data])

    def pairs(self, event: Pairs) -> Iterator[bytes]:
        try:
            if self._counts_text(event):
                yield from self._count_lines(event)
                return
            unread = self._pair_lines(event)
            while text := b"".join(islice(unread, _LINES_AT_ONCE)):
                yield text
        except CaptureError as error:
            message = f"{self._plan.label(event.lane.step)} cannot shuffle a record"
            raise ExprserError(error.code, f"{message}: {error.message}", error.hint) from None

    def _counts_text(self, event: Pairs) -> bool:
        """Whether each key is text that its bytes spell directly, with one integer or none."""
        assert event.lane.shuffle is not None
        if self._plan.shuffles[event.lane.shuffle].kind not in ("fold", "distinct"):
            return False
        if {*map(type, event.keys)} != {str} or not {*map(type, event.values)} <= {int}:
            return False
        return "\0" not in "".join(event.keys)

    def _count_lines(self, event: Pairs) -> Iterator[bytes]:
        """The commonest lines, with no Python call for each. Their data leaves the key out."""
        lane, keys, counts, _ = event
        head, place = b"%b%04x%b" % (PAIRS, lane.shuffle or 0, _TEXT_OPENS), self._place()
        for start in range(0, len(keys), _LINES_AT_ONCE):
            some = slice(start, start + _LINES_AT_ONCE)
            ends = {
                count: line(_TEXT_CLOSES, place, [lane.number, [], [count] if counts else []])
                for count in set(counts[some] or [0])
            }
            parts = [head, b"", ends.get(0, b"")] * len(keys[some])
            parts[1::3] = map(hexlify, map(str.encode, keys[some], *_SPELLING))
            if counts:
                parts[2::3] = map(ends.__getitem__, counts[some])
            yield b"".join(parts)

    def _pair_lines(self, event: Pairs) -> Iterator[bytes]:
        lane, keys, items, _ = event
        assert lane.shuffle is not None
        shuffle = self._plan.shuffles[lane.shuffle]
        head, rank, place = b"%b%04x" % (PAIRS, lane.shuffle), rank_of(shuffle), self._place()
        if shuffle.kind in ("fold", "distinct"):
            for at, key in enumerate(keys):
                data = [lane.number, [key], items[at : at + 1]]
                yield line(head + rank(key).hex().encode(), place, data)
            return
        if shuffle.limit is not None:
            place = self._origin + place
        stop = 0
        for _, equal in groupby(comparable(shuffle.key, keys)[0]):
            first, stop = stop, stop + len(list(equal))
            key = head + rank(keys[first]).hex().encode()
            for start in range(first, stop, _PER_LINE):
                some = slice(start, min(start + _PER_LINE, stop))
                where = place + ordinal(start - first)
                if shuffle.kind == "sort":  # Hadoop orders only keys, and ties must keep theirs.
                    yield line(key + where, b"", [lane.number, keys[some], items[some]])
                else:
                    yield line(key, where, [lane.number, [keys[first]], items[some]])

    def _place(self) -> bytes:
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

    def __iter__(self) -> Iterator[list[bytes]]:
        """Its other lines. Whether any are missing is known only at their end."""
        last = [b""]
        for lines in filter(None, chain([self._rest], self._unread)):
            check_form(lines)
            keys = last + [text.partition(b"\t")[0] for text in lines]
            if not all(map(le, keys, keys[1:])):
                raise unsorted()
            last = keys[-1:]
            while lines and lines[-1].startswith(MERGED):
                self._missing -= _count(lines.pop())
            self._missing -= len(lines)
            yield lines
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


def check_form(lines: list[bytes]) -> None:
    if not all(map(_FORM.fullmatch, lines)):
        raise foreign(next(text for text in lines if not _FORM.fullmatch(text)))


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
    return decoded([text for text in lines if text.startswith(kind)])
