"""Files that are read as they grow, through rotation by renaming or by truncation.

A file is known by its inode and its first bytes, and not by its name. So a renamed file is not read
twice, and a rewritten one is read from its start. Each path is one partition: a new file at a path
takes over from the old one once that has been read to its end, and after any files that were
rotated in between.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from math import inf
from time import monotonic, time_ns
from typing import Any

from exprser.errors import ExprserError

from ..formats import InputFormat
from ..formats.compression import compression_of
from ..formats.csv.layout import Layout
from ..formats.text import count_lines
from .files import File, Files
from .listing import WILDCARD, Listing, no_input
from .portions import PORTION, Cutter, LiveSource, Portion, Standing, cannot_follow
from .rotation import beside, decompressed_copy, first_bytes, is_rotation_of, may_be_copy, rotations
from .storage import file_errors, is_url, is_within, output_is_input

_HEAD = 1024
_FIRST_READ = 64 << 10
"""Small, since a file's first times decide whether it is read on or waits for the others."""
_LISTING_SECONDS = 0.05
_GRACE_SECONDS = 5
"""How long a file that was rotated away is still watched, as its writer may not have noticed."""
_MOST_OPEN = 256
_REST_OF_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)?")
_PLAIN_FILES = (
    "give the paths of plain text files on this machine, or leave out --follow and --checkpoint"
)


class _Log:
    """One file, and how far it has been read."""

    def __init__(
        self,
        fmt: InputFormat,
        path: str,
        origin: str,
        partition: int,
        inode: int,
        offset: int = 0,
        head: bytes = sha256().digest(),
        line: int = 0,
        layout: dict[str, Any] | None = None,
    ) -> None:
        self.path, self.partition, self.inode, self.offset = path, partition, inode, offset
        self.origin = origin
        """The absolute path at which it was first found."""
        self.head = head
        """The digest of the first bytes that were read."""
        self.cutter = Cutter(fmt, line, Layout(**layout) if layout else None)
        self.fd: int | None = None
        self.seen = offset
        """The size at which it last had no whole record to give."""
        self.size = offset
        self.is_listed = True
        self.is_finished = False
        """Its writer has moved on, so its last line counts even without a line end."""
        self.quiet_since: float | None = None

    @property
    def is_rotated(self) -> bool:
        return not self.is_listed or os.path.abspath(self.path) != self.origin

    def saved(self) -> dict[str, Any]:
        """The arguments that make it again."""
        return {
            "path": os.path.abspath(self.path),
            "origin": self.origin,
            "partition": self.partition,
            "inode": self.inode,
            "offset": self.offset,
            "head": self.head,
            "line": self.cutter.line,
            "layout": self.cutter.layout and self.cutter.layout._asdict(),
        }

    def is_in(self, fd: int) -> bool:
        """Whether an open file holds what has been read of this one."""
        if os.fstat(fd).st_size < self.offset:
            return False
        return sha256(os.pread(fd, min(self.offset, _HEAD), 0)).digest() == self.head

    def is_at(self, path: str) -> bool:
        if compression_of(path):
            with suppress(OSError, ExprserError):
                return sha256(first_bytes(path, min(self.offset, _HEAD))).digest() == self.head
            return False
        with suppress(OSError), open(path, "rb", buffering=0) as file:
            return self.is_in(file.fileno())
        return False

    def advance(self, fd: int, data: bytes) -> None:
        """Counts `data`, which starts at the offset, as read."""
        if self.offset < _HEAD:
            self.head = sha256(os.pread(fd, self.offset, 0) + data[: _HEAD - self.offset]).digest()
        self.offset += len(data)

    def close(self) -> None:
        if self.fd is not None:
            os.close(self.fd)
            self.fd = None


class FollowedFiles(LiveSource):
    """Unless it is to `follow`, it ends with the files. It refuses to read the run's `outputs`."""

    when_quiet = Standing.AT_END

    def __init__(
        self, fmt: InputFormat, source: Files, follow: bool, outputs: Sequence[str], position: Any
    ) -> None:
        self._fmt, self._patterns, self._follow = fmt, source.patterns, follow
        self._outputs = outputs
        self._notes: list[str] = []
        self._next_partition: int = position["partitions"] if position else 0
        self._logs = [_Log(fmt, **fields) for fields in (position["files"] if position else ())]
        """Each comes after those that it takes over from."""
        self._started = self._listed_at = monotonic()
        self._is_first_listing = not position
        for pattern in self._patterns:
            if is_url(pattern):
                raise cannot_follow("a URL", _PLAIN_FILES)
            may_fill = position or (follow and (WILDCARD.search(pattern) or os.path.isdir(pattern)))
            if not may_fill and not _matches(pattern):
                raise no_input(pattern)
        with file_errors():
            if position:
                self._resume(position.get("time", inf))
            self._list()
        self._is_first_listing = False

    @property
    def paths(self) -> list[str]:
        return [log.path for log in self._logs]

    def read(self, progress: Mapping[int, float]) -> Portion | None:
        with file_errors():
            if self._follow and monotonic() - self._listed_at > _LISTING_SECONDS:
                self._list()
            self._look()
            waiting = [log for log in self._logs if log.quiet_since is None]
            for log in sorted(waiting, key=lambda log: progress.get(log.partition, -inf)):
                if portion := self._read(log):
                    return portion
        return None

    def partitions(self) -> dict[int, float | None]:
        with file_errors():
            self._look()
        found: dict[int, float | None] = {}
        for log in self._logs:
            if log.quiet_since is None:
                found[log.partition] = None
            elif self._follow and found.get(log.partition, 0) is not None:
                found[log.partition] = max(found.get(log.partition) or 0, log.quiet_since)
        # An input that has no file yet is waited for like an empty one.
        return found or ({self._next_partition: self._started} if self._follow else {})

    def position(self) -> Any:
        position = {"partitions": self._next_partition, "files": [x.saved() for x in self._logs]}
        return position if all(x.offset for x in self._logs) else position | {"time": time_ns()}

    def lag(self) -> int:
        return sum(log.size - log.offset for log in self._logs)

    def notes(self) -> list[str]:
        return list(dict.fromkeys(self._notes))

    def close(self) -> None:
        for log in self._logs:
            log.close()

    def _resume(self, saved_at: float) -> None:
        """Finds the files that were rotated while no run was reading them."""
        for log in list(self._logs):
            if self._is_displaced(log):
                self._recover(log)
            if not log.offset and log.path == log.origin:
                # No first bytes identify it, so it is the first file to be rotated since.
                taken = {other.inode for other in self._logs if other.path != log.origin}
                for path, status in rotations(log.origin):
                    if status.st_mtime_ns > saved_at and status.st_ino not in taken:
                        self._insert_rotated(log.origin, log.partition, path, status.st_ino)
                        break
            if log.offset and log not in self._logs and log.path == log.origin:
                self._notes.append(
                    f"{log.path} was removed or rewritten while no run was reading it, so "
                    f"anything that it had after line {log.cutter.line:,} was not read"
                )

    def _list(self) -> None:
        """Finds the files that are new, and where the known ones are now."""
        started = monotonic()
        files = [file for pattern in self._patterns for file in _matches(pattern)]
        for log in list(self._logs):
            if self._is_displaced(log):
                self._recover(log)
        for log in self._logs:
            log.is_listed = False
        unknown = self._mark_listed(files)
        self._add_missed_rotations()
        for file in unknown:
            # It may be a missed rotation, or a link to a file that has just been added.
            is_new = all(x.inode != file.inode for x in self._logs) or self._mark_listed([file])
            if is_new and (new := self._new_log(file)):
                self._logs.append(new)
        # Listing takes at most a tenth of the time, however many files there are.
        self._listed_at = monotonic() + 9 * (monotonic() - started)

    def _mark_listed(self, files: Sequence[File]) -> list[File]:
        """Gives each log among `files` its present path, and returns the other files."""
        by_inode: dict[int, list[_Log]] = defaultdict(list)
        for log in self._logs:
            by_inode[log.inode].append(log)
        unknown = []
        for file in files:
            if known := next((x for x in by_inode[file.inode] if self._is_same(x, file)), None):
                known.path, known.is_listed = file.path, True
            else:
                unknown.append(file)
        return unknown

    def _is_displaced(self, log: _Log) -> bool:
        """Whether the rest of `log` must be looked for in another file."""
        with self._opened(log) as fd:
            if fd is None or not log.is_in(fd):
                return True
            is_deleted = not os.fstat(fd).st_nlink and not compression_of(log.path)
            return is_deleted and log.is_at(log.path)

    def _add_missed_rotations(self) -> bool:
        """Adds the files that came and went at a path between two looks; true if there are any."""
        count = len(self._logs)
        newest = {log.origin: log for log in self._logs if log.is_rotated}
        for log in self._logs:
            if log.offset and not log.is_rotated:  # Its reading has begun, so none is missing.
                newest.pop(log.origin, None)
        for origin, log in newest.items():
            taken, modified = {other.inode for other in self._logs}, inf
            for path, status in rotations(origin):
                if status.st_mtime >= modified and status.st_ino not in taken:
                    self._insert_rotated(origin, log.partition, path, status.st_ino)
                elif status.st_ino == log.inode or (
                    log.offset and compression_of(path) and log.is_at(path)
                ):
                    modified = status.st_mtime
        return len(self._logs) > count

    def _insert_rotated(self, origin: str, partition: int, path: str, inode: int) -> None:
        """Adds a rotated file, to be read before the one that is now at `origin`."""
        if may_be_copy(origin, path):
            return
        current = (n for n, x in enumerate(self._logs) if x.origin == origin and not x.is_rotated)
        rotated = _Log(self._fmt, path, origin, partition, inode)
        self._logs.insert(next(current, len(self._logs)), rotated)

    def _is_same(self, log: _Log, file: File) -> bool:
        """Whether a file with the inode of `log` is on the same disk, unless it has just moved."""
        with self._opened(log) as fd, suppress(FileNotFoundError):
            return fd is None or os.fstat(fd).st_dev == os.stat(file.path).st_dev
        return True

    def _new_log(self, file: File) -> _Log | None:
        origin = os.path.abspath(file.path)
        if file.archive or compression_of(file.path) or not file.inode:
            is_rotated = any(is_rotation_of(log.origin, origin) for log in self._logs)
            if is_rotated and not self._is_first_listing:
                return None  # It is read as part of the log that it came from.
            raise cannot_follow(file.path, _PLAIN_FILES)
        for output in self._outputs:
            if is_within(file.path, output):
                raise output_is_input(output, file.path)
        begun = (x for x in self._logs if x.offset and not x.is_rotated)
        if self._follow and any(may_be_copy(x.origin, origin) for x in begun):
            return None
        partition = next((log.partition for log in self._logs if log.origin == origin), None)
        if partition is None:
            partition, self._next_partition = self._next_partition, self._next_partition + 1
        return _Log(self._fmt, file.path, origin, partition, file.inode)

    def _recover(self, log: _Log) -> None:
        """Goes on in the renamed file or the copy that holds what `log` held, if there is one."""
        log.close()
        successor = _Log(self._fmt, log.origin, log.origin, log.partition, log.inode)
        # A rotation that is under way may rename or compress the file during the first search.
        if not (self._reopen(log) or self._reopen(log)):
            self._logs.remove(log)
        with suppress(OSError):
            successor.inode = os.stat(successor.path).st_ino
            if all(successor.inode != other.inode for other in self._logs):
                self._logs.append(successor)

    def _reopen(self, log: _Log) -> bool:
        """Opens the file in the folder of `log` that holds what it held, if there is one."""

        def rank(entry: tuple[str, os.stat_result]) -> tuple[bool, bool, str, float]:
            # The file itself is the best, and one that has taken its name is the last resort.
            # A compressed file may be unfinished while its original is still there.
            path, status = entry
            is_other = status.st_ino != log.inode
            return is_other, path == log.path, compression_of(path), -status.st_mtime

        taken = {other.inode for other in self._logs if other is not log}
        for path, status in sorted(beside(log.path), key=rank):
            signs = status.st_ino == log.inode, os.path.abspath(path).startswith(log.origin)
            is_likely = any(signs) if log.offset else all(signs)
            if is_likely and status.st_ino not in taken and log.is_at(path):
                log.path, log.inode = path, status.st_ino
                with self._opened(log) as fd:
                    return fd is not None
        return False

    @contextmanager
    def _opened(self, log: _Log) -> Iterator[int | None]:
        """A descriptor, which is kept if few are, so that even a deleted file is read out."""
        if log.fd is None:
            with suppress(FileNotFoundError):
                log.fd = os.open(log.path, os.O_RDONLY | os.O_NONBLOCK)
                if os.fstat(log.fd).st_ino != log.inode:
                    log.close()
                elif compression_of(log.path):
                    compressed, log.fd = log.fd, None
                    log.fd = decompressed_copy(compressed, log.path)
        try:
            yield log.fd
        finally:
            if len(self._logs) > _MOST_OPEN and not compression_of(log.path):
                log.close()

    def _look(self) -> None:
        """Notes which files have bytes to read, and lets go of those that are finished."""
        now = monotonic()
        for log in list(self._logs):
            with self._opened(log) as fd:
                log.size = log.seen if fd is None else os.fstat(fd).st_size
            if log.size != log.seen:
                log.quiet_since = None
                continue
            log.quiet_since = log.quiet_since or now
            if now - log.quiet_since > _GRACE_SECONDS and log.is_rotated:
                if log.size > log.offset and fd is not None:  # Its last line has no end.
                    log.is_finished, log.quiet_since, log.seen = True, None, log.offset
                elif not log.is_listed:
                    log.close()
                    self._logs.remove(log)

    def _read(self, log: _Log) -> Portion | None:
        with self._opened(log) as fd:
            if fd is None:
                return None
            size, portion, is_all = PORTION if log.offset else _FIRST_READ, None, False
            while not portion and not is_all:
                data = os.pread(fd, size, log.offset)
                # Checked after reading, since the file may be rewritten at any moment.
                if not log.is_in(fd):
                    self._recover(log)
                    self._add_missed_rotations()
                    return None
                # An unread log may have been copied and truncated while older ones were read.
                if data and not log.offset and not log.is_rotated and self._add_missed_rotations():
                    return None
                if self._skip_rest_of_line(log, fd, data):
                    continue
                is_all, size = len(data) < size, 4 * size
                is_final = is_all and (log.is_finished or not self._follow)
                portion = log.cutter.cut(log.partition, data, log.path, is_final)
            log.seen = log.offset + len(data) if is_all else -1
            if portion:
                log.advance(fd, data[: len(portion.data)])
            log.is_finished = False
            return portion

    def _skip_rest_of_line(self, log: _Log, fd: int, data: bytes) -> bool:
        """If a line with no end was read as the file's last, what completes it is no new record."""
        last = os.pread(fd, 1, log.offset - 1) if log.offset else b"\n"
        match = last != b"\n" and _REST_OF_LINE.match(last + data)
        if not match or not (rest := match[0][1:]):
            return False
        if rest.strip():
            self._notes.append(
                f"{log.path} ended in a half-written line, which was read as it stood; its rest "
                "was skipped (--follow waits for a line's end)"
            )
        log.advance(fd, rest)
        log.cutter.line += count_lines(match[0]) - count_lines(last)
        return True


def _matches(pattern: str) -> list[File]:
    try:
        return Listing(Files(pattern)).files
    except ExprserError as error:
        if error.code != "no-input" and not isinstance(error.__context__, FileNotFoundError):
            raise
        return []  # There is none yet, or one was renamed while they were listed.
