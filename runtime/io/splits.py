"""Input cut into splits, each of which is one task's work.

Splits depend on the input alone. A small file is one piece, and pieces are packed together. A
large plain file is cut into byte ranges. What cannot be read by position (a stream, a URL, one
large compressed file, an archive's member) is read here and cut into temporary files, so that it
is still parsed on all cores.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain, groupby, pairwise
from typing import Any, BinaryIO, NamedTuple

from exprser.errors import ExprserError

from ..formats.compression import compression_of
from ..formats.parquet import RowGroups
from ..formats.read import Piece, range_reader
from ..formats.segments import Segment, can_cut, line_cuts, read_layout, segments
from ..formats.spec import InputFormat, pack
from ..formats.text import BLOCK, Read
from ..formats.versions import Version, input_changed, version_of
from .files import File, Files, reading
from .listing import Listing
from .partitions import Partitions
from .storage import file_errors

MAX_PIECES = 64
"""A split's descriptors must fit in one message, and under a low `ulimit -n`."""
_PARTS = 8
_SMALLEST, _LARGEST, _UNSIZED = 2 << 20, 32 << 20, 8 << 20
_TINY, _MOST_BUNDLED = 128 << 10, 4096
_EXPANSION = 4
"""How much larger text is taken to be than its compressed form."""
_ENOUGH_COMPRESSED = 4
"""With this many large compressed files, a task each keeps the cores busier than one reader."""
_CHECKED_HEADERS = 200
"""Headers beyond these are checked by the tasks, in parallel."""


class Part(NamedTuple):
    piece: Piece
    source: str | BinaryIO
    """A path, or a temporary file."""
    weight: int
    """About how many bytes there are to parse."""
    size: int


class Split:
    def __init__(self, parts: list[Part], shared: bool = False) -> None:
        self.sources = [part.source for part in (parts[:1] if shared else parts)]
        self.pieces: tuple[tuple[Any, ...], ...] = tuple(pack(part.piece) for part in parts)
        """Plain data for `read_split`."""
        self.size = sum(part.size for part in parts)
        """Its share of `Input.size`."""

    @contextmanager
    def open(self) -> Iterator[list[int]]:
        """A descriptor for each piece, or one that all share."""
        with ExitStack() as opened:
            fds = []
            for source in self.sources:
                with file_errors():
                    fd = (
                        os.open(source, os.O_RDONLY)
                        if isinstance(source, str)
                        else os.dup(source.fileno())
                    )
                opened.callback(os.close, fd)
                fds.append(fd)
            yield fds

    def close(self) -> None:
        """Frees its temporary files."""
        for source in self.sources:
            if not isinstance(source, str):
                source.close()


class Input:
    """Files, or a binary stream, to be read in one format.

    `numbered` counts lines while cutting, which pays when many records will be located.
    `parts` is for a job whose results cannot tell where it is cut. Its splits are few: that many,
    or a multiple of it for a large input. With `bundles` too, small files may be copied into one.
    """

    def __init__(
        self,
        fmt: InputFormat,
        source: Files | Listing | BinaryIO,
        *,
        numbered: bool = False,
        split_size: int | None = None,
        parts: int | None = None,
        bundles: bool = False,
    ) -> None:
        self._fmt, self._numbered, self._free = fmt, numbered, parts is not None
        self._bundles = bundles and self._free and fmt.kind != "parquet"
        self._stream = None if isinstance(source, Files | Listing) else source
        files = source if isinstance(source, Files) else None
        self.listing = source if isinstance(source, Listing) else Listing(files)
        self.files = self.listing.files
        self._partitions = Partitions(self.files if fmt.kind == "parquet" else (), fmt.fields)
        self.paths = [file.path for file in self.files]
        """The files that output must not replace."""
        with suppress(AttributeError, OSError):
            # Standard input may be redirected from one.
            self.paths += [f"/dev/fd/{self._stream.fileno()}"] if self._stream else []
        self.size = sum(file.size or 0 for file in self.files) or None
        """In bytes as stored, if that is known."""
        self.weight = total = sum(map(self._weight, self.files))
        """About how many bytes there are to parse."""
        self._split_size = split_size or (split_size_for(total, parts) if total else _UNSIZED)
        # No task can start until its split has been copied.
        self._spool_size = min(self._split_size, _LARGEST // 2) if parts else self._split_size
        if fmt.kind == "csv":
            for file in self.files[:_CHECKED_HEADERS]:
                if file.is_plain:
                    with file.open() as raw:
                        read_layout(fmt, file.contents(raw), file.path)

    def splits(self) -> Iterator[Split]:
        """The splits, in input order. Input is read as they are taken, so take few ahead."""
        if self._stream:
            name = getattr(self._stream, "name", None)
            name = name if isinstance(name, str) else "<input>"
            file = File(name, name, None)
            yield from self._packed(self._spooled(file, self._stream, file.stored(self._stream)))
        stretches = (list(some) for _, some in groupby(self.files, self._is_tiny))
        for many, some in groupby(stretches, self._are_many):
            files = list(chain.from_iterable(some))
            yield from self._bundled(files) if many else self._packed(self._parts(files))

    def _are_many(self, alike: list[File]) -> bool:
        return self._bundles and len(alike) > 2 * MAX_PIECES and self._is_tiny(alike[0])

    def _bundled(self, files: list[File]) -> Iterator[Split]:
        """Splits of more files than could be kept open, each copied into one temporary file."""
        import tempfile

        unread = deque(files)
        while unread:
            parts: list[Part] = []
            weight = 0
            with file_errors(tempfile.gettempdir()), ExitStack() as unowned:
                spool = unowned.enter_context(tempfile.TemporaryFile())
                while unread and weight < self._spool_size and len(parts) < _MOST_BUNDLED:
                    try:
                        parts.append(self._copied(unread[0], spool))
                    except ExprserError:
                        if parts:  # Their records come first, and the next split tries again.
                            break
                        raise
                    weight += self._weight(unread.popleft())
                spool.flush()
                unowned.pop_all()
            yield Split(parts, shared=True)

    def _packed(self, found: Iterator[Part]) -> Iterator[Split]:
        parts: list[Part] = []
        weight = 0
        try:
            for part in found:
                if parts and weight + part.weight > self._split_size:
                    yield Split(parts)
                    parts, weight = [], 0
                parts.append(part)
                weight += part.weight
                if len(parts) == MAX_PIECES or weight > self._split_size * 0.9:
                    yield Split(parts)
                    parts, weight = [], 0
        except ExprserError:
            if parts:  # They may hold a bad record, which comes first.
                yield Split(parts)
            raise
        if parts:
            yield Split(parts)

    def _parts(self, files: list[File]) -> Iterator[Part]:
        cuttable = can_cut(self._fmt)
        large = [cuttable and self._weight(file) > self._split_size for file in files]
        compressed = sum(
            big and bool(compression_of(f.path)) for f, big in zip(files, large, strict=True)
        )
        for file, cut in zip(files, large, strict=True):
            compression = compression_of(file.path)
            if compression and compressed >= _ENOUGH_COMPRESSED:
                cut = False
            if file.archive:
                from .archives import members

                for member in members(file, self.listing):
                    yield from self._parts([member])
                continue
            with file.open() as raw:
                if file.is_plain and self._fmt.kind == "parquet" and not compression:
                    yield from self._row_groups(file, version_of(raw.fileno()))
                elif file.is_plain and not cut and self._fmt.kind != "parquet":
                    version = version_of(raw.fileno())
                    piece = Piece(file.path, file.relative, 0, version.size, 0, compression)
                    piece = piece._replace(version=version)
                    yield Part(piece, file.path, self._weight(file), file.size or 0)
                elif file.is_plain and not compression and self._fmt.kind != "records":
                    yield from self._ranges(file, raw, version_of(raw.fileno()))
                else:
                    yield from self._spooled(file, raw, file.contents(raw))

    def _ranges(self, file: File, raw: BinaryIO, version: Version) -> Iterator[Part]:
        # Even cuts, with a margin so that the ends of rows do not add up to one more piece.
        step = version.size // -(-version.size // self._split_size)
        step += step // 256
        whole, start = Piece(file.path, file.relative, 0, version.size, version=version), 0
        for stop, line, layout in self._cuts(whole, raw, version.size, step):
            piece = whole._replace(start=start, stop=stop, line=line, layout=layout)
            yield Part(piece._replace(closing=stop == whole.stop), file.path, *[stop - start] * 2)
            start = stop

    def _cuts(self, whole: Piece, raw: BinaryIO, size: int, step: int) -> Iterator[Any]:
        """The end, the first line and the layout of each range."""
        if self._free and self._fmt.kind != "csv" and not self._numbered:
            with reading(whole.name):
                stops = list(line_cuts(raw, size, step))
            yield from ((stop, None if at else 0, None) for at, stop in enumerate(stops))
            return
        stop, read = 0, range_reader(raw.fileno(), whole)
        for data, line, layout in segments(self._fmt, read, whole.name, step, self._numbered):
            with reading(whole.name):
                stop += sum(map(len, data))
            yield stop, line, layout

    def _row_groups(self, file: File, version: Version) -> Iterator[Part]:
        whole = Piece(file.path, file.relative, 0, version.size, version=version)
        for groups, size in self._group_ranges(file, version.size):
            yield Part(whole._replace(row_groups=groups), file.path, size * _EXPANSION, size)

    def _group_ranges(self, file: File, size: int) -> Iterator[tuple[RowGroups, int]]:
        """Even ranges of a Parquet file, with their sizes. Only tasks need to read its footer."""
        count = max(1, -(-size * _EXPANSION // self._split_size))
        for start, stop in pairwise(size * at // count for at in range(count + 1)):
            yield RowGroups(start, stop, self._partitions.of(file)), stop - start

    def _spooled(self, file: File, raw: BinaryIO, read: Read) -> Iterator[Part]:
        import tempfile

        if can_cut(self._fmt):
            found = segments(self._fmt, read, file.path, self._spool_size, numbered=True)
        else:
            found = iter([Segment(iter(partial(read, BLOCK), b""), 0, None)])
        done, segment = 0, next(found, None)
        while segment:
            with file_errors(tempfile.gettempdir()):
                spool = tempfile.TemporaryFile()  # noqa: SIM115 - the split closes it
                spool.writelines(segment.data)
                spool.flush()
            piece = Piece(file.path, file.relative, line=segment.line, layout=segment.layout)
            segment = next(found, None)
            if file.size:
                size = (min(raw.tell(), file.size) if segment else file.size) - done
            else:
                size = spool.tell() * (self.size is None)
            done += size
            if self._fmt.kind != "parquet":
                yield Part(piece._replace(closing=not segment), spool, spool.tell(), size)
                continue
            with spool:
                for groups, share in self._group_ranges(file, spool.tell()):
                    own = os.fdopen(os.dup(spool.fileno()), "rb")
                    yield Part(piece._replace(row_groups=groups), own, share * _EXPANSION, size)
                    size = 0

    def _copied(self, file: File, spool: BinaryIO) -> Part:
        with file.open() as raw, reading(file.path):
            data = raw.read()
        if len(data) < (file.size or 0):
            raise input_changed(file.path, "truncated")
        start, compression = spool.tell(), compression_of(file.path)
        piece = Piece(file.path, file.relative, start, start + spool.write(data), 0, compression)
        return Part(piece, spool, self._weight(file), file.size or 0)

    def _weight(self, file: File) -> int:
        dense = compression_of(file.path) or file.archive == "zip" or self._fmt.kind == "parquet"
        return (file.size or 0) * (_EXPANSION if dense else 1)

    def _is_tiny(self, file: File) -> bool:
        return file.is_plain and self._weight(file) < _TINY


def split_size_for(total: int, parts: int | None) -> int:
    if not parts:
        return min(max(-(-total // _PARTS), _SMALLEST), _LARGEST)
    rounds = -(-total // (parts * 2 * _LARGEST))
    return max(-(-total // (parts * rounds)), _SMALLEST)
